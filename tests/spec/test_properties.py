"""An edit changes the one value and no other byte, whatever the spec looks like."""

import contextlib
import json

import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from taorun.spec import SpecError, parse_spec
from tests.spec.readers import read_elsewhere

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)

names = st.sampled_from(["a", "b", "c", "batch"])
numbers = st.integers(-999, 999) | st.floats(allow_nan=False, allow_infinity=False)
texts = st.text(st.sampled_from("ab1 \t\n\\'\"#:,-[]{}$&*!|>é😀\x85\x00"), max_size=8) | st.sampled_from(
    ["no", "null", "1e3", "010", "${a}", "\\${a}", "2020-01-01", "L1"]
)
atoms = numbers | st.booleans() | texts


def trees(leaves):
    return st.dictionaries(
        names,
        st.recursive(leaves, lambda tree: st.dictionaries(names, tree, min_size=1), max_leaves=5),
        min_size=1,
    )


@st.composite
def prototexts(draw):
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    gaps = st.sampled_from([" ", "\t", newline + "  ", f" # batch: 1 }} é{newline}"])

    def write(tree):
        for name, value in tree.items():
            yield draw(gaps) + name
            if isinstance(value, dict):
                opener, closer = draw(st.sampled_from([(" {", "}"), (": {", "}"), ("<", ">")]))
                yield from (opener, *write(value), draw(gaps), closer)
            else:
                yield draw(st.sampled_from([":", " : "])) + value
            yield draw(st.sampled_from(["", ",", ";"]))

    words = st.sampled_from(["16", "-1.5e-3", "true", "L1", '"x # }"', "'a' 'b'"])
    return parse_spec("".join(write(draw(trees(words)))).encode(), "a.txt")


@st.composite
def yamls(draw):
    leaves = st.none() | st.integers(0, 99) | st.sampled_from(["x", "two\nlines\n", [0, 1], []])
    tree = draw(trees(leaves))
    if draw(st.booleans()):
        tree["shared"] = [*tree.values()]  # PyYAML writes what occurs twice with anchors
    text = yaml.safe_dump(
        tree,
        default_flow_style=draw(st.sampled_from([False, True, None])),
        indent=draw(st.sampled_from([2, 4])),
        line_break=draw(st.sampled_from(["\n", "\r\n"])),
        sort_keys=draw(st.booleans()),
    )
    if isinstance(tree.get("a"), dict) and "a: &id001" in text.splitlines():
        text += "merged:\n  <<: *id001\n"
    return parse_spec((text if draw(st.booleans()) else text.rstrip()).encode(), "a.yaml")


@st.composite
def jsons(draw):
    tree = draw(trees(st.none() | st.integers(0, 99) | st.just([0, 1])))
    return parse_spec(json.dumps(tree, indent=draw(st.sampled_from([None, 2, "\t"]))).encode(), "a.json")


specs = prototexts() | yamls() | jsons()


def paths_of(spec):
    return st.sampled_from([leaf.path for leaf in spec.leaves()])


@seeded
@given(specs)
def test_other_readers_see_the_same_values(spec):
    assert {leaf.path: leaf.value for leaf in spec.leaves()} == read_elsewhere(spec)


@seeded
@given(specs, st.data(), atoms | st.lists(numbers, min_size=1, max_size=3))
def test_an_edit_changes_one_value(spec, data, value):
    path = data.draw(paths_of(spec))
    edited = spec.set(path, value)
    assert edited.get(path) == value
    assert read_elsewhere(edited, resolve=True) == read_elsewhere(spec) | {path: value}


@seeded
@given(specs, st.data())
def test_an_edit_changes_no_other_byte(spec, data):
    path = data.draw(paths_of(spec))
    marked = spec.set(path, 123456789)
    assert marked.set(path, 42).data == marked.data.replace(b"123456789", b"42")
    if isinstance(spec.get(path), int) and b"&" not in spec.data:
        head, tail = marked.data.split(b"123456789")
        assert spec.data == head + str(spec.get(path)).lower().encode() + tail


@seeded
@given(specs, st.data(), st.sampled_from(["new", "new.inner.most"]), atoms)
def test_a_new_key_leaves_the_others_alone(spec, data, name, value):
    block, dot, _ = data.draw(paths_of(spec)).rpartition(".")
    path = block + dot + name
    assert read_elsewhere(spec.set(path, value), resolve=True) == read_elsewhere(spec) | {path: value}


@seeded
@given(prototexts(), st.data())
def test_a_removal_leaves_the_others_alone(spec, data):
    path, expected = data.draw(paths_of(spec)), read_elsewhere(spec)
    del expected[path]
    assert read_elsewhere(spec.remove(path)) == expected


@seeded
@given(specs, st.data(), st.binary(max_size=3) | texts.map(str.encode))
def test_a_damaged_spec_is_read_or_refused(spec, data, junk):
    cut = data.draw(st.integers(0, len(spec.data)))
    with contextlib.suppress(SpecError):
        damaged = parse_spec(spec.data[:cut] + junk + spec.data[cut + 1 :], f"a.{spec.syntax}")
        for leaf in damaged.leaves():
            assert damaged.set(leaf.path, "new").get(leaf.path) == "new"
