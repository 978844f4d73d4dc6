"""Writes entries as TensorBoard's event files, a folder for each run."""

import html
import io
import re
import sys
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from taorun.errors import UsageError, reason_of
from taorun.export.entries import Entry, Note
from taorun.files import write_whole
from taorun.report.wording import one_line, plain, spelled

_EVENT_FILE = "events.out.tfevents.{}.taorun"
_LONGEST_NAME = 120  # in bytes
_LARGEST_NUMBER = 2**53  # HParams keeps numbers as doubles


def folder_of(entry: Entry, logdir: Path) -> Path:
    """Where an entry goes. A sweep that has been renamed keeps its folder."""
    written = logdir.glob(f"*-{entry.id}/*/{_EVENT_FILE.format('*')}") if entry.members else ()
    return min((file.parent.parent for file in written), default=logdir / _folder_name(entry))


def write(entry: Entry, logdir: Path) -> Path:
    """Writes an entry, and returns its folder."""
    try:
        folder = folder_of(entry, logdir)
        if entry.members is None:
            _replace_events(folder, _encoded(entry))
        for member in entry.members or ():
            _replace_events(folder / _folder_name(member), _encoded(member))
    except OSError as error:
        raise UsageError(
            f"cannot write to {one_line(str(logdir))}: {reason_of(error)}; give --tensorboard another folder"
        ) from None
    return folder


def _folder_name(entry: Entry) -> str:
    name = re.sub(r"[^\w.=+-]+", "_", entry.name).strip("._-")
    encoding = sys.getfilesystemencoding()
    short = name.encode(encoding, "ignore")[:_LONGEST_NAME].decode(encoding, "ignore")
    return f"{short or 'run'}-{entry.id}"


def _replace_events(folder: Path, data: bytes) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    earlier = list(folder.glob(_EVENT_FILE.format("*")))
    if [file.read_bytes() for file in earlier] == [data]:
        return
    # An open TensorBoard never rereads a file, but goes on to one with a later name.
    write_whole(folder / _EVENT_FILE.format(time.time_ns()), data)
    for file in earlier:
        file.unlink(missing_ok=True)


def _encoded(entry: Entry) -> bytes:
    from tensorboard.summary.writer.record_writer import RecordWriter

    buffer = io.BytesIO()
    writer = RecordWriter(buffer)
    for event in _events(entry):
        writer.write(event.SerializeToString(deterministic=True))
    return buffer.getvalue()


def _events(entry: Entry) -> Iterator[Any]:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb
    from tensorboard.plugins.scalar.summary_v2 import scalar_pb
    from tensorboard.plugins.text.summary_v2 import text_pb

    yield Event(wall_time=entry.started, file_version="brain.Event:2")
    settings = {one_line(name): _hparam(value) for name, value in entry.settings.items()}
    settings["outcome"] = entry.facts["outcome"]
    yield Event(wall_time=entry.started, summary=hparams_pb(settings, _folder_name(entry), entry.started))
    for point in entry.points:
        scalar = scalar_pb(one_line(point.name), point.value)
        yield Event(wall_time=point.time, step=point.step, summary=scalar)
    facts = [Note("run", 0, entry.started, f"{name}: {text}") for name, text in entry.facts.items()]
    notes = [Note("run", 0, entry.started, f"name: {entry.name}"), *facts, *entry.notes]
    # TensorBoard keeps one text for each step, and drops those that an earlier step follows.
    for (topic, step), group in groupby(sorted(notes, key=_place), _place):
        together = list(group)
        text = text_pb(topic, _verbatim("\n".join(each.text for each in together)))
        yield Event(wall_time=together[-1].time, step=step, summary=text)


def _place(note: Note) -> tuple[str, int]:
    return note.topic, note.step


def _hparam(value: object) -> str | float:
    if isinstance(value, int | float) and abs(value) <= _LARGEST_NUMBER:
        return value
    return plain(spelled(value))


def _verbatim(text: str) -> str:
    """Text that shows as typed, with Markdown on or off. A code fence would act even inside <pre>."""
    escaped = html.escape(plain(text), quote=False).replace("`", "&#96;").replace("~", "&#126;")
    return f"<pre>{escaped}</pre>"
