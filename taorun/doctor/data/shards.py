"""The files that a pattern of TFRecords matches, and the examples in them."""

from collections.abc import Iterator

from taorun.doctor.data.reading import Reading
from taorun.doctor.settings import Setting
from taorun.doctor.tfrecords import Example, read_example, records_in
from taorun.survey import Split

_SMALL_RECORD = 16 << 10  # one without an image in it


def find_shards(reading: Reading, split: Split, pattern: Setting) -> list[str]:
    """The files that TAO will read as records. The check of paths tells of a pattern that matches none."""
    shards = reading.files.matches(str(pattern.value))
    split.is_whole &= bool(shards)
    strays = [each for each in shards if each.endswith((".json", ".txt")) or reading.files.is_folder(each)]
    for stray in strays:
        fault = f"{pattern} also matches {reading.files.shown(stray)}"
        fix = "move that away, or end the pattern in -fold*"
        reading.error(split, fault, "TAO stops when it reads that as records", fix)
    return [each for each in shards if each not in strays]


def examples_in(reading: Reading, split: Split, shard: str) -> Iterator[tuple[Example, str]]:
    """A shard's examples, each with its place. The caller counts those; large ones are only sampled."""
    shown = reading.files.shown(shard)
    with reading.guard(split), reading.files.open(shard) as file:
        for number, record in enumerate(records_in(file, shown), 1):
            if record.size < _SMALL_RECORD or reading.is_sampled(split):
                yield read_example(file, record, shown), f"{shown}, record {number},"
            else:
                split.images += 1
                split.unread += 1


def require_records(reading: Reading, split: Split, pattern: Setting) -> None:
    if split.is_whole and split.is_sound and not split.images:
        fault = f"{pattern} matches no {split.name} record"
        fix = "convert again, and see that dataset_convert counts your images"
        reading.error(split, fault, "TAO stops", fix)
