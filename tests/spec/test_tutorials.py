"""NVIDIA's tutorial specs, before and after edits, as protobuf, OmegaConf and json read them."""

import pytest

from taorun.spec import read_spec
from tests.shared_data import DATA, needs_shared
from tests.spec.readers import read_elsewhere

TUTORIALS = DATA / "tutorials"
SPECS = sorted(path for path in TUTORIALS.rglob("*") if path.suffix in (".txt", ".cfg", ".yaml", ".json"))

pytestmark = [
    needs_shared,
    pytest.mark.parametrize("file", SPECS, ids=lambda path: str(path.relative_to(TUTORIALS))),
]


def test_is_read_as_others_read_it(file):
    spec = read_spec(file)
    assert {leaf.path: spec.raw(leaf.path) for leaf in spec.leaves()} == read_elsewhere(spec)


def test_edits_change_only_their_values(file):
    spec = read_spec(file)
    leaves = list(spec.leaves())
    batches = [leaf for leaf in leaves if "batch" in leaf.path and type(spec.raw(leaf.path)) is int]
    changes = {leaf.path: leaf.value + 1 for leaf in batches}
    block, dot, _ = leaves[len(leaves) // 2].path.rpartition(".")
    changes[f"{block}{dot}added.text"] = "a: 'b'"

    edited = spec
    for path, value in changes.items():
        edited = edited.set(path, value)

    assert read_elsewhere(edited) == read_elsewhere(spec) | changes
    lost = set(spec.data.splitlines()) - set(edited.data.splitlines())
    assert len(lost) <= len(changes)
