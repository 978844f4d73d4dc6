import pytest

from taorun.diagnose import Catalogue, SignatureError, parse_user_signatures
from tests.diagnose.helpers import OOM, scan


def scan_with(table, output):
    return scan(output, catalogue=Catalogue(parse_user_signatures([table], "my.toml")))


def test_a_new_kind_stops_and_outranks_the_built_in_ones():
    table = {"kind": "nfs", "pattern": r"^stale handle on (?P<path>\S+)$", "advice": "Remount it."}
    found = scan_with(table, OOM + "bar\rstale handle on /data\r\n").diagnose(1)
    assert (found.kind, found.action, found.advice) == ("nfs", "stop", "Remount it.")
    assert found.details == {"path": "/data"}


def test_literal_and_pattern_must_both_hold():
    table = {"kind": "gpu_oom", "literal": "pool (é)", "pattern": r"\d+ short"}
    assert scan_with(table, "pool (é) is 9 short\n").diagnose(1).action == "retry"
    assert scan_with(table, "pool (é) is fine\n9 short\n").fatal is None


def test_a_harmless_line_is_passed_over():
    table = {"kind": "gpu_oom", "literal": "probe:", "role": "harmless"}
    assert scan_with(table, "probe: " + OOM).fatal is None
    assert scan_with(table, OOM).fatal.kind == "gpu_oom"


@pytest.mark.parametrize(
    ("tables", "named"),
    [
        ({"kind": "a"}, "[[signatures]]"),
        ([{"literal": "a"}], "kind"),
        ([{"kind": "a b", "literal": "a"}], "kind"),
        ([{"kind": "a"}], "literal"),
        ([{"kind": "a", "literal": 3}], "literal"),
        ([{"kind": "a", "literal": "a\nb"}], "literal"),
        ([{"kind": "a", "literal": " "}], "literal"),
        ([{"kind": "a", "literal": "a", "role": "bug"}], "'bug'"),
        ([{"kind": "a", "regex": "a"}], "regex"),
        ([{"kind": "a", "literal": "a", "role": "root"}], "role"),
        *(
            ([{"kind": "a", "pattern": bad}], "pattern")
            for bad in ("(", "a)(b", "(?=a)", r"\Qa", "a*", "(abc){999}")
        ),
    ],
)
def test_a_bad_signature_is_refused_in_one_line(tables, named):
    with pytest.raises(SignatureError, match=r"\Amy\.toml: [^\n]+\Z") as refusal:
        parse_user_signatures(tables, "my.toml")
    problem, _, _ = str(refusal.value).partition("; give kind")
    assert named in problem
