"""The shape of the code, and docs that match it."""

import ast
import re
from pathlib import Path

import pytest

from taorun.options import REMEDIES
from taorun.remedy.steps import STEPS
from tests.tables import DOCS, up_to_date

ROOT = DOCS.parent
LEAVES = {"errors", "files", "lazy", "masking", "options", "__version__"}
RUN = {"tao", "diagnose", "remedy", "host", "record", "attempt", "doctor", "notify"}
MAY_USE = {
    "spec": set(),
    "tao": {"spec"},
    "diagnose": set(),
    "host": set(),
    "record": set(),
    "remedy": {"tao", "diagnose"},
    "attempt": {"tao", "diagnose", "host"},
    "doctor": {"tao", "host", "record"},
    "notify": {"host", "record"},
    "supervisor": RUN,
    "sweeps": {*RUN, "supervisor"},
    "report": {"record"},
}


def imports_of(path):
    """The top-level names of taorun that a file imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            package = path.relative_to(ROOT).parts[: -node.level] if node.level else ()
            names = [".".join(filter(None, [*package, node.module, alias.name])) for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("taorun."))


def used_by(package):
    return {name for path in (ROOT / "taorun" / package).rglob("*.py") for name in imports_of(path)} - {
        package
    }


@pytest.mark.parametrize("package, allowed", MAY_USE.items(), ids=MAY_USE)
def test_imports_go_one_way(package, allowed):
    assert used_by(package) - LEAVES <= allowed


def test_every_package_has_its_rule():
    packages = {path.parent.name for path in (ROOT / "taorun").glob("*/__init__.py")}
    assert packages == {*MAY_USE, "api", "cli"}


def test_the_stand_in_shares_no_code_with_what_it_tests():
    assert {name for path in (ROOT / "tests" / "standin").glob("*.py") for name in imports_of(path)} == set()


def test_the_leaves_stand_alone():
    for leaf in LEAVES - {"__version__"}:
        assert set(imports_of(ROOT / "taorun" / f"{leaf}.py")) <= LEAVES


PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_tables_match_the_data_and_its_links_lead_somewhere(page):
    text = page.read_text()
    assert text == up_to_date(text), "run: python -m tests.tables"
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert Path(page.parent, target).exists()


@pytest.mark.parametrize("remedy", REMEDIES)
def test_a_remedy_is_in_the_manual_and_is_learned_for_next_time(remedy):
    assert f"| `{remedy}` |" in (DOCS / "overnight.md").read_text()
    assert STEPS[remedy].strain
