"""Logs as people keep them, to the bytes that the job wrote. Everything streams."""

import codecs
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

Chunks = Iterator[bytes]

_CHUNK = 512 * 1024
_HEAD = 4096
_MAX_RECORD = 1024 * 1024

_NOT_LOGS = {
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"\xfd7zXZ\x00": "compressed with xz; pipe it through xzcat",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; pipe it through zstdcat",
    b"BZh91AY": "compressed with bzip2; pipe it through bzcat",
    b"\x89PNG": "an image; give the output as text",
    b"\xff\xd8\xff": "an image; give the output as text",
    b"%PDF-": "a PDF; give the output as text",
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it starts
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# `docker logs -t`, `docker compose logs`, `kubectl logs --timestamps --prefix`, and the kubelet's files.
_TIME = rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?(?:Z|[-+]\d\d:\d\d) (?:std(?:out|err) [FP] )?"
_SOURCE = rb"(?:\[pod/\S{1,300}\] |[\w.-]{1,80}[-_]\d{1,3} {1,40}\| )"
_STAMP = re.compile(rb"\n(?:%s(?:%s)?|%s)" % (_SOURCE, _TIME, _TIME))


class LogError(ValueError):
    """The input can't be read as a log. The message is one line that says why."""


def read_text(stream: BinaryIO) -> tuple[bytes, Chunks]:
    """The first few kilobytes, and the whole: unpacked, in UTF-8."""
    head, chunks = _peek(_read(stream))
    if head.startswith(b"\x1f\x8b"):
        head, chunks = _peek(_gunzip(chunks))
    for magic, what in _NOT_LOGS.items():
        if head.startswith(magic):
            raise LogError(f"the log is {what}")
    if encoding := _wide_encoding(head):
        head, chunks = _peek(text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    return head.removeprefix(codecs.BOM_UTF8), chain([next(chunks).removeprefix(codecs.BOM_UTF8)], chunks)


def unwrap(head: bytes, chunks: Chunks) -> Chunks:
    """Removes what Docker or Kubernetes wrapped around each line."""
    if head.lstrip().startswith(b'{"log":'):
        return (
            b"".join(map(_docker_record, block.splitlines(keepends=True))) for block in _whole_lines(chunks)
        )
    if _STAMP.search(b"\n" + head):
        return (_STAMP.sub(b"\n", b"\n" + block)[1:] for block in _whole_lines(chunks))
    return chunks


def plain_spaces(chunks: Iterable[bytes]) -> Chunks:
    """Text copied from a web page has no-break spaces where the job wrote ordinary ones."""
    held = b""
    for chunk in chunks:
        data = held + chunk
        held = b"\xc2" if data.endswith(b"\xc2") else b""  # perhaps the first half of one
        data = data.removesuffix(held)
        yield data.replace(b"\xc2\xa0", b" ") if b"\xc2" in data else data
    yield held


def _read(stream: BinaryIO) -> Chunks:
    try:
        while chunk := stream.read(_CHUNK):
            yield chunk
    except OSError as error:
        raise LogError(f"the log can't be read: {error.strerror or error}") from None


def _peek(chunks: Chunks) -> tuple[bytes, Chunks]:
    head = b""
    while len(head) < _HEAD and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head[:_HEAD], chain([head], chunks)


def _gunzip(chunks: Chunks) -> Chunks:
    """Reads joined members too, and a file cut short for as far as it goes: its writer may have died."""
    member = zlib.decompressobj(wbits=31)
    try:
        for data in chunks:
            while data:
                if member.eof:
                    if not (data := data.lstrip(b"\0")):
                        break
                    member = zlib.decompressobj(wbits=31)
                yield member.decompress(data, _CHUNK)
                data = member.unused_data if member.eof else member.unconsumed_tail
        yield member.flush()
    except zlib.error as error:
        raise LogError(f"the log is a damaged gzip file ({error})") from None


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero that goes with each ASCII character.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) // 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _whole_lines(chunks: Chunks) -> Chunks:
    pending = b""
    for chunk in chunks:
        pending += chunk
        end = len(pending) if len(pending) > _MAX_RECORD else pending.rfind(b"\n") + 1
        yield pending[:end]
        pending = pending[end:]
    yield pending


def _docker_record(line: bytes) -> bytes:
    try:
        return str(json.loads(line)["log"]).encode(errors="replace")
    except (ValueError, LookupError, TypeError, RecursionError):
        return line  # cut short by rotation or a crash; its text may still tell something
