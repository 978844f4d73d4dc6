import pytest

from taorun.spec import SpecError, parse_spec

# Each case: the spec, a path, a value, and the spec afterwards.
PROTOTEXT = {
    "under a comment": ("t {\n# b: 9\n b : 16 # b\n}", "t.b", 8, "t {\n# b: 9\n b : 8 # b\n}"),
    "the same value": ("r: 1e-4", "r", 0.0001, "r: 1e-4"),
    "quoted number": ("b: '16';", "b", 8, "b: '8';"),
    "capitalised flag": ("x: True", "x", False, "x: False"),
    "enum": ("t: L1", "t", "L2", "t: L2"),
    "text for an enum": ("t: L1", "t", "true", 't: "true"'),
    "adjacent strings": ('p: "a"\n  "b" # c', "p", 'é"', 'p: "\\303\\251\\"" # c'),
    "written twice": ("b: 1\nb: 2\n", "b", 3, "b: 1\nb: 3\n"),
    "second block": ("s { p: 1 } s { p: 1 }", "s[1].p", 2, "s { p: 1 } s { p: 2 }"),
    "longer list": ("l: [1,2]", "l", [1, 3, 4], "l: [1,3,4]"),
    "list for repeats": ("l: 1\nl: 2\n", "l", [3, 4], "l: [3, 4]\n"),
    "new key": ("t {\r\n\ta: 1 # c\r\n}", "t.b", 2, "t {\r\n\ta: 1 # c\r\n\tb: 2\r\n}"),
    "new blocks": ("t {\n    a: 1\n}", "e.b", 2, "t {\n    a: 1\n}\ne {\n    b: 2\n}"),
    "into an empty block": ("t: {\n}\n", "t.b", 2, "t: {\n  b: 2\n}\n"),
    "into one line": ("t < a: 1 >", "t.u.b", 2, "t < a: 1 u { b: 2 } >"),
    "after a last comment": ("a: 1 # c", "b", "x", 'a: 1 # c\nb: "x"'),
    "into nothing": ("", "s[0].b", 2, "s {\n  b: 2\n}\n"),
    "next occurrence": ("s { p: 1 }\n", "s[1].p", 2, "s { p: 1 }\ns {\n  p: 2\n}\n"),
}
YAML = {
    "under a comment": (
        "t:\n  # b: 9\n  b : 16 # é😀\n  c: 1",
        "t.c",
        8,
        "t:\n  # b: 9\n  b : 16 # é😀\n  c: 8",
    ),
    "quoted number": ('b: "16"', "b", 8, 'b: "8"'),
    "quoted reference": ('a: 1\nb: "${a}"', "b", 8, "a: 1\nb: 8"),
    "referred to": ("a: 1\nb: ${a}", "a", 8, "a: 8\nb: ${a}"),
    "float that PyYAML reads too": ("r: 1e-4", "r", 5e-5, "r: 5.0e-05"),
    "text like a flag": ("a: x", "a", "no", 'a: "no"'),
    "text like a reference": ("a: 'x'", "a", "it's ${a}", "a: 'it''s \\${a}'"),
    "tagged": ("a: !!str x\n", "a", 2, "a: 2\n"),
    "missing mark": ("a: ???\n", "a", 2, "a: 2\n"),
    "empty": ("a:  # c\nb: 1", "a", 2, "a: 2  # c\nb: 1"),
    "empty in braces": ("t: {a, b: }", "t.a", 2, "t: {a: 2, b: }"),
    "block scalar": ("a: |\n  x\n\nb: 1", "a", "y", 'a: "y"\n\nb: 1'),
    "written twice": ("b: 1\nb: 2\n", "b", 3, "b: 1\nb: 3\n"),
    "shorter flow list": ("g: [0, 1, 2] # c", "g", [0], "g: [0] # c"),
    "shorter block list": ("g:\n- 0 # a\n- 1 # b\nx: 1", "g", [2], "g:\n- 2 # a\nx: 1"),
    "longer block list": ("g:\r\n  - 0\r\n", "g", [0, 1], "g:\r\n  - 0\r\n  - 1\r\n"),
    "emptied block list": ("g:\n- 0\n", "g", [], "g:\n  []\n"),
    "new key": (
        "t:\r\n    a: 1 # c\r\nu: 1",
        "t.v.b",
        2,
        "t:\r\n    a: 1 # c\r\n    v:\r\n        b: 2\r\nu: 1",
    ),
    "new key in an item": ("s:\n- a: 1\n- a: 2\n", "s.b", 3, "s:\n- a: 1\n  b: 3\n- a: 2\n"),
    "new key in braces": ("t: {a: 1}", "t.u.b", 2, "t: {a: 1, u: {b: 2}}"),
    "new key by a block scalar": ("t:\n  a: |\n    x", "t.b", 2, "t:\n  b: 2\n  a: |\n    x"),
    "under an empty key": ("t: # c\nu: 1\n", "t.b", 2, "t: # c\n  b: 2\nu: 1\n"),
    "under null": ("t: null\n", "t.b", 2, "t: {b: 2}\n"),
    "into comments only": ("---\n# c\n", "b", 2, "---\n# c\nb: 2\n"),
    "an alias": ("a: &n 16\nb: *n\nc: *n", "b", 8, "a: &n 16\nb: 8\nc: *n"),
    "an anchor": ("a: &n 16\nb: *n", "a", 8, "a: &n 8\nb: 16"),
    "inside an alias": ("a: &n {x: 1, z: 2}\nb: *n", "b.x", 8, "a: &n {x: 1, z: 2}\nb: {x: 8, z: 2}"),
    "inside an anchor": ("a: &n\n  x: 1\nb:\n  <<: *n", "a.x", 8, "a: &n\n  x: 8\nb:\n  <<: {x: 1}"),
    "added to an anchor": ("a: &n\n  x: 1\nb: *n", "a.z", 8, "a: &n\n  x: 1\n  z: 8\nb: {x: 1}"),
    "a merged key": ("a: &n {x: 1}\nb:\n  <<: *n\n", "b.x", 8, "a: &n {x: 1}\nb:\n  <<: *n\n  x: 8\n"),
    "a list that holds an anchor": ("a: [1, &n 2]\nb: *n", "a", [1], "a: [1]\nb: 2"),
}
JSON = {
    "a value": ('{"t": {"b" : 16}}', "t.b", 8, '{"t": {"b" : 8}}'),
    "new keys": ('{\n\t"a": 1\n}', "t.b", "x", '{\n\t"a": 1,\n\t"t": {\n\t\t"b": "x"\n\t}\n}'),
    "into an empty object": ("{}", "b", None, '{"b": null}'),
}


def edited(text, name, path, value):
    return parse_spec(text.encode(), name).set(path, value).data.decode()


@pytest.mark.parametrize("before, path, value, after", PROTOTEXT.values(), ids=PROTOTEXT)
def test_set_in_protobuf_text(before, path, value, after):
    assert edited(before, "a.txt", path, value) == after


@pytest.mark.parametrize("before, path, value, after", YAML.values(), ids=YAML)
def test_set_in_yaml(either_yaml_loader, before, path, value, after):
    assert edited(before, "a.yaml", path, value) == after


@pytest.mark.parametrize("before, path, value, after", JSON.values(), ids=JSON)
def test_set_in_json(before, path, value, after):
    assert edited(before, "a.json", path, value) == after


@pytest.mark.parametrize(
    "encoding, mark", [("utf-8", ""), ("utf-8", "\ufeff"), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff")]
)
@pytest.mark.parametrize("name", ["a.txt", "a.yaml"])
def test_the_encoding_stays(name, encoding, mark):
    spec = parse_spec(f"{mark}# 批量😀\nb: 16\n".encode(encoding), name)
    assert spec.set("b", 8).data == f"{mark}# 批量😀\nb: 8\n".encode(encoding)


@pytest.mark.parametrize("name", ["a.txt", "a.yaml"])
@pytest.mark.parametrize("comment", [b"gr\xf6\xdfe \x85", b"\xc5\xfa\xc2\x92\xc1\xbf"], ids=["cp1252", "gbk"])
def test_comments_in_other_encodings_stay(name, comment):
    assert parse_spec(b"# %s\nb: 16\n" % comment, name).set("b", 8).data == b"# %s\nb: 8\n" % comment


REMOVALS = {
    "alone on its line": ('s {\r\n  p: "a";\r\n  q: 1\r\n}', "s.p", "s {\r\n  q: 1\r\n}"),
    "before a comment": ("s {\n  p: 1 # c\n}", "s.p", "s {\n   # c\n}"),
    "among others": ("s { o: 1, p: 2, q: 3 }", "s.p", "s { o: 1, q: 3 }"),
    "touching the next": ('o: 1 p: "a"q: 3', "p", "o: 1 q: 3"),
    "written twice": ("p: 1\nq: 2\np: 3", "p", "q: 2\n"),
    "first block": ("s {\n  p: 1\n}\ns { p: 2 }\n", "s", "s { p: 2 }\n"),
    "second block": ("s { p: 1 }\ns { p: 2 }\n", "s[1]", "s { p: 1 }\n"),
    "absent": ("p: 1", "s.p", "p: 1"),
}


@pytest.mark.parametrize("before, path, after", REMOVALS.values(), ids=REMOVALS)
def test_remove(before, path, after):
    assert parse_spec(before.encode(), "a.txt").remove(path).data.decode() == after


@pytest.mark.parametrize(
    "text, name, path, value, message",
    [
        ("t { b: 1 }", "a.txt", "t", 1, "t is a block"),
        ("t { b: 1 }", "a.txt", "t.b", None, "no null"),
        ("t { b: 1 }", "a.txt", "t[2].b", 1, "no such item"),
        ("t { b: 1 }", "a.txt", "t[0][0]", 1, "no such item"),
        ("t { b: 1 }", "a.txt", "t.no name", 1, "can't name a protobuf field"),
        ("t: 1", "a.yaml", "t.b", 1, "no block"),
        ("t: [1]", "a.yaml", "t[1]", 1, "no such item"),
        ("t: 1", "a.yaml", "t..b", 1, "is not a path"),
        ("t: 1", "a.yaml", "", 1, "is not a path"),
    ],
)
def test_impossible_edits_are_refused(text, name, path, value, message):
    with pytest.raises(SpecError, match=message):
        edited(text, name, path, value)


@pytest.mark.parametrize("name, path", [("a.txt", "t[0]"), ("a.yaml", "t")])
def test_impossible_removals_are_refused(name, path):
    with pytest.raises(SpecError, match="remove"):
        parse_spec(b"t: [1, 2]", name).remove(path)
