"""Writes entries as MLflow runs, with trials and steps nested in their sweep or script."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from taorun.errors import UsageError
from taorun.export.entries import Entry
from taorun.export.mlflow_store import MlflowStore, client_of
from taorun.report.wording import one_line, plain, spelled

_ID = "taorun.id"
_GROUP = "taorun.group"  # the id of its sweep or script, or else its own; one search finds them all
_WRITTEN = "taorun.written"  # the number of points, and a digest of them and the params
_KIND = {"mlflow.experimentKind": "custom_model_development"}  # else its pages take it for a GenAI app
_STATUSES = {
    "running": "RUNNING",
    "succeeded": "FINISHED",
    "pruned": "KILLED",
    "cancelled": "KILLED",
}
# In bytes. A folder's store makes each key a file name.
_LONGEST_KEY, _LONGEST_NAME, _LONGEST_VALUE = 240, 250, 5000


def experiment_name() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME") or "taorun"


def write(entries: Sequence[Entry], store: MlflowStore) -> None:
    with client_of(store) as client:
        experiment = _experiment_id(client)
        for entry in entries:
            earlier = _runs_in_group(client, experiment, entry.id)
            group = {_GROUP: entry.id}
            parent = _write_run(client, experiment, entry, group, earlier[entry.id])
            for member in entry.members or ():
                nested = group | {"mlflow.parentRunId": parent}
                _write_run(client, experiment, member, nested, earlier[member.id])


def _experiment_id(client: Any) -> str:
    name = experiment_name()
    experiment = client.get_experiment_by_name(name)
    if experiment and experiment.lifecycle_stage != "active":
        raise UsageError(
            f'MLflow\'s experiment "{one_line(name)}" is deleted; restore it, or set MLFLOW_EXPERIMENT_NAME'
        )
    return str(experiment.experiment_id if experiment else client.create_experiment(name, tags=_KIND))


def _runs_in_group(client: Any, experiment: str, group: str) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = defaultdict(list)
    token = None
    while True:
        page = client.search_runs([experiment], f"tags.`{_GROUP}` = '{group}'", page_token=token)
        for run in page:
            found[run.data.tags.get(_ID)].append(run)
        if not (token := page.token):
            return found


def _write_run(client: Any, experiment: str, entry: Entry, place: dict[str, str], earlier: list[Any]) -> str:
    """Adds to the entry's earlier run, or else replaces it: MLflow can change no param and no point."""
    name = _cut(one_line(entry.name), _LONGEST_NAME)
    tags = place | _tags(entry)
    run = next((each for each in earlier if _can_grow(each, entry)), None)
    run = run or client.create_run(experiment, _milliseconds(entry.started), tags, name)
    run_id = str(run.info.run_id)
    _log_values(client, run, entry)
    for key, value in tags.items():
        if run.data.tags.get(key) != value:
            client.set_tag(run_id, key, value)
    for key in run.data.tags.keys() - tags.keys() - {_WRITTEN}:
        if key.startswith("taorun."):
            client.delete_tag(run_id, key)
    if entry.ended is None:
        client.update_run(run_id, "RUNNING")
    else:
        client.set_terminated(run_id, _STATUSES.get(entry.outcome, "FAILED"), _milliseconds(entry.ended))
    for each in earlier:
        if each is not run:
            client.delete_run(each.info.run_id)
    return run_id


def _can_grow(run: Any, entry: Entry) -> bool:
    """Whether all that the run holds is still true."""
    if entry.members is not None:
        return True  # a group has only tags, and its members point to it
    if run.info.end_time and entry.ended is None:
        return False  # nor can MLflow take back an end time
    return bool(run.data.tags.get(_WRITTEN) == _written(entry, _points_in(run)))


def _log_values(client: Any, run: Any, entry: Entry) -> None:
    from mlflow.entities import Metric, Param

    written = _written(entry, len(entry.points))
    if entry.members is not None or run.data.tags.get(_WRITTEN) == written:
        return
    metrics = [
        Metric(_key(each.name), each.value, _milliseconds(each.time), each.step)
        for each in entry.points[_points_in(run) :]
    ]
    params = [Param(key, value) for key, value in _params(entry).items() if key not in run.data.params]
    # If this is cut short, the next write replaces the run.
    client.set_tag(run.info.run_id, _WRITTEN, "0 unfinished", synchronous=True)
    client.log_batch(run.info.run_id, metrics, params, synchronous=True)
    client.set_tag(run.info.run_id, _WRITTEN, written, synchronous=True)


def _points_in(run: Any) -> int:
    count = run.data.tags.get(_WRITTEN, "").partition(" ")[0]
    return int(count) if count.isdecimal() else 0


def _written(entry: Entry, count: int) -> str:
    return f"{count} {_digest((sorted(_params(entry).items()), entry.points[:count]))}"


def _params(entry: Entry) -> dict[str, str]:
    return {_key(name): _cut(plain(spelled(value)), _LONGEST_VALUE) for name, value in entry.settings.items()}


def _tags(entry: Entry) -> dict[str, str]:
    """The facts and the notes. MLflow shows a tag as text, but would read a description as Markdown."""
    texts = {"id": entry.id, **entry.facts}
    for topic in {note.topic for note in entry.notes}:
        texts[topic] = "\n".join(note.text for note in entry.notes if note.topic == topic)
    return {f"taorun.{name}": _cut(plain(text), _LONGEST_VALUE) for name, text in texts.items()}


def _key(name: str) -> str:
    """A name as MLflow allows it. One that loses characters gets a digest, so that no two become one."""
    dotted = re.sub(r"\[(\d+)\]", r".\1", name).replace("/", ".")
    key = re.sub(r"^\.|[^\w. -]", "_", dotted)
    if key == dotted and 0 < len(key.encode()) <= _LONGEST_KEY:
        return key
    return f"{_cut(key, _LONGEST_KEY - 7)}-{_digest(name)[:6]}"


def _cut(text: str, most_bytes: int) -> str:
    data = text.encode()
    return text if len(data) <= most_bytes else data[: most_bytes - 3].decode(errors="ignore") + "..."


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
