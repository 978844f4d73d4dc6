import os

import pytest

from taorun.spec import Leaf, SpecError, parse_spec, read_spec

PROTOTEXT = rb"""
# batch: 64
train: < batch : 16; rate: 5e-4f, amp: True norm: L1 >
name: "caf\303\251 " 'a\x62\n'  # two strings
mask: 0x10 mode: 010 epochs: 1 epochs: 2
scales: [1, -2.5]
source { path: "a" }
source { path: "b" extra: "# no comment" }
boxes: [{ size: 1 }, { size: 2 }]
"""
YAML = rb"""
root: /results
base: &base {batch: 16, rate: 1e-4}
more: &more {batch: 2, seed: 010}
quoted: "16"
unset: ???
empty:
day: 2020-01-01
train:
  <<: [*base, *more]
  rate: 0.5
  dir: "${root}/train"
  same: ${.batch}
  up: ${..quoted}
  ids: [0, "${base.batch}"]
  second: ${train.ids.1}
  custom: "${eval: '2 * ${base.batch}'}"
  dangling: ${nowhere}/x
  waiting: ${unset}/x
  literal: \${root}
loop: ${loop}
twin: ${base}
sources:
- name: a
- name: b
classes: {"no. 1": 1, 7: seven}
"""
VALUES = [
    *[
        (PROTOTEXT, "a.txt", path, value)
        for path, value in {
            "train.batch": 16,
            "train.rate": 5e-4,
            "train.amp": True,
            "train.norm": "L1",
            "name": "café ab\n",
            "mask": 16,
            "mode": 8,
            "epochs": 2,
            "epochs[0]": 1,
            "scales": [1, -2.5],
            "scales[1]": -2.5,
            "source.path": "a",
            "source.extra": None,
            "source[1].extra": "# no comment",
            "source[2].path": None,
            "boxes.size": 1,
            "boxes[1].size": 2,
            "batch": None,
            "train": None,
        }.items()
    ],
    *[
        (YAML, "a.yaml", path, value)
        for path, value in {
            "base.rate": 1e-4,
            "quoted": "16",
            "unset": "???",
            "empty": None,
            "day": "2020-01-01",
            "train.batch": 16,
            "train.seed": 8,
            "train.rate": 0.5,
            "train.dir": "/results/train",
            "train.same": 16,
            "train.up": "16",
            "train.ids": [0, 16],
            "train.second": 16,
            "train.custom": "${eval: '2 * ${base.batch}'}",
            "train.dangling": "${nowhere}/x",
            "train.waiting": "${unset}/x",
            "train.literal": "${root}",
            "loop": "${loop}",
            "twin.batch": 16,
            "twin": None,
            "sources": None,
            "sources.name": "a",
            "sources[1].name": "b",
            'classes["no. 1"]': 1,
            "classes.7": "seven",
        }.items()
    ],
    (b'{"a": {"b": [1e-4, null, "${a}"]}}', "a.json", "a.b", [1e-4, None, "${a}"]),
]


@pytest.mark.parametrize("data, name, path, value", VALUES, ids=[f"{c[1]}:{c[2]}" for c in VALUES])
def test_get(data, name, path, value):
    assert repr(parse_spec(data, name).get(path)) == repr(value)


def test_raw_leaves_references_alone():
    spec = parse_spec(YAML, "a.yaml")
    assert (spec.raw("train.dir"), spec.raw("train.ids")) == ("${root}/train", [0, "${base.batch}"])


def test_has_and_count():
    proto, yaml = parse_spec(PROTOTEXT, "a.txt"), parse_spec(YAML, "a.yaml")
    assert [proto.count(path) for path in ("source", "scales", "train", "batch")] == [2, 2, 1, 0]
    assert [yaml.count(path) for path in ("sources", "root", "nothing")] == [2, 1, 0]
    assert [yaml.has(path) for path in ("empty", "train", "train.seed", "root.x")] == [
        True,
        True,
        True,
        False,
    ]


def test_leaves_give_paths_and_lines():
    spec = parse_spec(b"a { b: 1 }\r\na {\r\n  c: [2, 3]\r\n}\r\nd: 4 d: 5", "a.txt")
    expected = [Leaf("a[0].b", 1, 1), Leaf("a[1].c", [2, 3], 3), Leaf("d[0]", 4, 5), Leaf("d[1]", 5, 5)]
    assert list(spec.leaves()) == expected


@pytest.mark.parametrize("data, name", [(PROTOTEXT, "a.txt"), (YAML, "a.yaml")], ids=["prototext", "yaml"])
def test_every_leaf_can_be_got_and_set(data, name):
    spec = parse_spec(data, name)
    for leaf in spec.leaves():
        assert spec.get(leaf.path) == leaf.value
        assert spec.set(leaf.path, "new text").get(leaf.path) == "new text"


@pytest.mark.parametrize(
    "data, name, syntax",
    [
        (b'a: 1\nb: "x"\n', "a.txt", "prototext"),
        (b'a: 1\nb: "x"\n', "a.YML", "yaml"),
        (b"a:\n  b: 1\n", "a.txt", "yaml"),
        (b"a { b: 1 }", "a.yaml", "prototext"),
        (b"a\n{\n  b: 1\n}", "a", "prototext"),
        (b"a: |\n  b {\n", "a.yaml", "yaml"),
        (b' {"a": 1}', "a.cfg", "json"),
        (b'{"a": 1}', "a.yaml", "yaml"),
        (b"", "a.yaml", "yaml"),
    ],
)
def test_syntax(data, name, syntax):
    assert parse_spec(data, name).syntax == syntax


def chain(link, length):
    return "a0: &a0 x\n" + "".join(
        f"a{n + 1}: &a{n + 1} {link.replace('@', f'a{n}')}\n" for n in range(length)
    )


REFUSALS = {
    "open block": ('a {\n  key: "SECRET"\n', "a.txt", "line 1: this { is never closed"),
    "open string": ('a {\n  key: "SECRET\n}', "a.txt", "line 2: this string is never closed"),
    "no colon": ("a {\n  key SECRET }", "a.txt", "line 2: expected : or {"),
    "bare path": ("a { key: /SECRET }", "a.txt", "line 1: expected a number"),
    "indentation": ("a: 1\n  key: SECRET\n", "a.yaml", "line 2: not valid YAML"),
    "yaml named txt": ("a:\n  b: 1\nc: 2\n  key: SECRET\n", "a.txt", "line 4: not valid YAML"),
    "unknown alias": ("a: 1\nkey: *SECRET\n", "a.yaml", "line 2: this alias"),
    "unknown tag handle": ("key: !SECRET!x 1\n", "a.yaml", "line 1: not valid YAML"),
    "alias to itself": ("a: &a [*a]", "a.yaml", "line 1: this alias"),
    "no mapping": ("SECRET", "a.yaml", "keys and values"),
    "two documents": ("a: 1\n---\nb: 2\n", "a.yaml", "line 3: expected one YAML document"),
    "binary": ("\x7fELF\x02\x01", "a.yaml", "not valid YAML"),
    "json comma": ('{"key": "SECRET",\n}', "a.json", "line 2: expected a key"),
    "deep prototext": ("a {" * 30_000, "a.txt", "nested deeper than 100"),
    "deep yaml": ("a: " + "[" * 100_000, "a.yaml", "nested deeper than 100"),
    "deep json": ('{"a":' * 30_000, "a.json", "nested deeper than 100"),
    "deep by aliases": (chain("[*@]", 200), "a.yaml", "nested deeper than 100"),
    "alias bomb": (chain("[*@, *@, *@]", 50), "a.yaml", "aliases expand"),
    "too large": ("#" * 200_001, "a.txt", "larger than 200 kB"),
}


@pytest.mark.parametrize("text, name, message", REFUSALS.values(), ids=REFUSALS)
def test_refusal_is_one_line_without_values(text, name, message):
    with pytest.raises(SpecError) as refusal:
        parse_spec(text.encode(), name)
    assert message in str(refusal.value)
    assert "SECRET" not in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_hundred_levels_are_read():
    assert parse_spec(b"a {" * 100 + b"b: 1" + b"}" * 100, "a.txt").get("a." * 100 + "b") == 1


def test_a_bomb_of_references_stays_text():
    assert parse_spec(chain('"${@}${@}"', 60).encode(), "a.yaml").get("a60") == "${a59}${a59}"


def test_only_regular_files_are_read(tmp_path):
    os.mkfifo(tmp_path / "pipe.txt")
    for path in (tmp_path, tmp_path / "pipe.txt"):
        with pytest.raises(SpecError, match="not a regular file"):
            read_spec(path)
    with pytest.raises(FileNotFoundError):
        read_spec(tmp_path / "missing.txt")


def test_half_a_utf16_character_is_refused():
    with pytest.raises(SpecError, match="whole UTF-16"):
        parse_spec("a: 1".encode("utf-16")[:-1], "a.txt")
