"""TFRecord files, and the `tf.train.Example` in each record, without TensorFlow."""

import os
import struct
from collections.abc import Iterator
from functools import cache
from typing import Any, BinaryIO, NamedTuple

from google.protobuf import descriptor_pb2, message_factory, text_format
from google.protobuf.message import DecodeError

from taorun.doctor.job_files import UnreadableError

_HEAD, _TAIL = struct.Struct("<QI"), 4  # a length and its checksum; the content's checksum
_LARGEST_RECORD = 256 << 20
_SCHEMA = """
name: "taorun_example.proto" package: "taorun" syntax: "proto3"
message_type { name: "Example" field { name: "features" number: 1 type_name: "Features" } }
message_type { name: "Features" field { name: "entries" number: 1 label: LABEL_REPEATED type_name: "Entry" } }
message_type {
  name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "feature" number: 2 type_name: "Feature" }
}
message_type {
  name: "Feature"
  field { name: "texts" number: 1 type_name: "Texts" }
  field { name: "floats" number: 2 type_name: "Floats" }
  field { name: "integers" number: 3 type_name: "Integers" }
}
message_type { name: "Texts" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_BYTES } }
message_type { name: "Floats" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_FLOAT } }
message_type { name: "Integers" field { name: "value" number: 1 label: LABEL_REPEATED type: TYPE_INT64 } }
"""


class Record(NamedTuple):
    """A record's place in its file, with its length and checksums. DALI's index lists the same."""

    start: int
    size: int


class Example:
    """A record's features. One that is absent, or of another type, is empty."""

    def __init__(self, message: Any) -> None:
        self._features = {entry.key: entry.feature for entry in message.features.entries}

    def has(self, key: str) -> bool:
        return key in self._features

    def contents(self, key: str) -> list[bytes]:
        return list(self._features[key].texts.value) if key in self._features else []

    def texts(self, key: str) -> list[str]:
        return [each.decode(errors="replace") for each in self.contents(key)]

    def numbers(self, key: str) -> list[float]:
        feature = self._features.get(key)
        return [] if feature is None else [*feature.floats.value, *feature.integers.value]


def records_in(file: BinaryIO, name: str) -> Iterator[Record]:
    """Steps from record to record without reading their content."""
    start, end = 0, os.fstat(file.fileno()).st_size
    while start < end:
        head = os.pread(file.fileno(), _HEAD.size, start).ljust(_HEAD.size, b"\0")
        length, checksum = _HEAD.unpack(head)
        size = _HEAD.size + length + _TAIL
        if length > _LARGEST_RECORD or not checksum or start + size > end:
            is_record = start or (length <= _LARGEST_RECORD and checksum)
            raise UnreadableError(name, "is cut short" if is_record else "is no TFRecord file")
        yield Record(start, size)
        start += size


def read_example(file: BinaryIO, record: Record, name: str) -> Example:
    content = os.pread(file.fileno(), record.size - _HEAD.size - _TAIL, record.start + _HEAD.size)
    try:
        return Example(_example_class().FromString(content))
    except DecodeError:
        raise UnreadableError(name, f"has a damaged record at byte {record.start}") from None


@cache
def _example_class() -> Any:
    schema = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([schema])["taorun.Example"]
