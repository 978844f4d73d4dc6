"""The shape of the code, and docs that match it."""

import ast
import re

import pytest

from taorun.runtime.base import runtimes
from tests.tables import DOCS, up_to_date

ROOT = DOCS.parent
LEAVES = {
    "errors",
    "files",
    "findings",
    "masking",
    "options",
    "plan",
    "releases",
    "schema",
    "survey",
    "variables",
    "version",
}
ONE_RUN = {"config", "diagnose", "doctor", "host", "journal", "report", "retry", "runtime", "schedule", "tao"}
MAY_USE = {
    "spec": set(),
    "host": set(),
    "diagnose": set(),
    "journal": set(),
    "tao": {"spec"},
    "runtime": {"host", "tao"},
    "retry": {"spec", "tao", "diagnose", "journal"},
    "doctor": {"tao", "runtime", "host", "journal"},
    "schedule": {"tao", "host", "journal"},
    "report": {"journal"},
    "supervisor": ONE_RUN,
    "scripts": {*ONE_RUN, "supervisor"},
    "smoke": {*ONE_RUN, "supervisor"},
    "sweeps": {*ONE_RUN, "supervisor"},
    "records": {"journal", "report", "sweeps", "tao"},
    "export": {"journal", "records", "report"},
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
    assert packages == {*MAY_USE, "api", "cli", "demo"}


def test_the_stand_in_shares_no_code_with_what_it_tests():
    assert {name for path in (ROOT / "tests" / "standin").glob("*.py") for name in imports_of(path)} == set()


def test_the_demo_and_the_leaves_stand_alone():
    assert used_by("demo") == set()
    for leaf in LEAVES:
        assert set(imports_of(ROOT / "taorun" / f"{leaf}.py")) <= LEAVES


@pytest.mark.parametrize("runtime", dict.fromkeys(runtimes().values()), ids=lambda runtime: runtime.__name__)
def test_no_other_package_asks_which_runtime_it_has(runtime):
    for path in (ROOT / "taorun").rglob("*.py"):
        if "runtime" not in path.relative_to(ROOT).parts:
            assert runtime.__module__ not in path.read_text(), path


def test_retry_policy_has_no_clock_file_or_process():
    for path in (ROOT / "taorun" / "retry").rglob("*.py"):
        assert not re.search(
            r"^(import|from) (time|datetime|os|shutil|subprocess|psutil)\b", path.read_text(), re.M
        ), path


PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_tables_match_the_data_and_its_links_lead_somewhere(page):
    text = page.read_text()
    assert text == up_to_date(text), "run: python -m tests.tables"
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
