"""Older records end in a brief with no score and no cause. Each is read whole once, and its brief kept."""

import json
from contextlib import suppress

import msgspec

from taorun.files import replace_file
from taorun.journal.events import Brief
from taorun.journal.store import Store

_CACHE = "briefs.json"
_Kept = dict[str, tuple[int, Brief]]  # by id, with the size of the journal, which only ever grows


def completed(store: Store, briefs: list[Brief]) -> list[Brief]:
    """The same briefs, each with today's fields."""
    older = [brief.id for brief in briefs if brief.seconds is None and brief.outcome != "damaged"]
    if not older:
        return briefs
    kept, has_news = _read(store), False
    for run_id in older:
        size = store.size(run_id)
        if run_id not in kept or kept[run_id][0] != size:
            kept[run_id], has_news = (size, store.whole_brief(run_id)), True
    if has_news:
        with suppress(OSError):
            text = json.dumps(msgspec.to_builtins({key: kept[key] for key in kept if store.has(key)}))
            replace_file(store.home / _CACHE, text.encode())
    whole = {run_id: kept[run_id][1] for run_id in older}
    return [whole.get(brief.id, brief) for brief in briefs]


def _read(store: Store) -> _Kept:
    with suppress(OSError, ValueError, RecursionError, msgspec.ValidationError):
        return msgspec.convert(json.loads((store.home / _CACHE).read_bytes()), _Kept)
    return {}
