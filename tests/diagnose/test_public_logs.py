"""Real output, which is not part of the repository."""

import pytest

from tests.diagnose.helpers import CATALOGUE, scan
from tests.shared_data import DATA, needs_shared, rows

pytestmark = needs_shared


def reports(*folders):
    for folder in folders:
        for row in rows(f"{folder}/labels.jsonl"):
            yield row, scan((DATA / folder / row["file"]).read_bytes()).diagnose()


def test_reports_get_the_right_kind_and_no_stop_is_retried():
    right = []
    for row, diagnosis in reports("reports", "reports/core", "reports/tao"):
        right.append(diagnosis.kind in (row["kind"], *row["also"]))
        if CATALOGUE.kinds[row["kind"]].action == "stop":
            assert diagnosis.action != "retry", row["file"]
    assert sum(right) / len(right) >= 0.95


def test_the_core_reports_are_all_right():
    for row, diagnosis in reports("reports/core"):
        assert diagnosis.kind == row["kind"]


@pytest.mark.parametrize("row", rows("healthy/labels.jsonl"), ids=lambda row: row["file"])
def test_a_healthy_run_is_never_fatal_until_someone_interrupts_it(row):
    data = (DATA / "healthy" / row["file"]).read_bytes()
    scanner = scan(b"")
    for line in data.splitlines(keepends=True):
        scanner.feed(line)
        assert scanner.fatal is None or scanner.fatal.kind == "interrupted"
    for diagnosis in (scanner.diagnose(), scan(data).diagnose()):
        assert diagnosis.outcome == ("failed" if b"was interrupted" in data else row["outcome"])


@pytest.mark.parametrize(
    ("name", "status", "kind"),
    [
        ("success", 0, None),
        ("resume_smaller_batch", 0, None),
        ("sigterm_pass", 0, "interrupted"),
        ("sigkill", 1, "host_oom"),
        ("misspelled_key", 1, "spec_error"),
        ("missing_dataset", 1, "missing_file"),
    ],
)
def test_the_real_pytorch_backend(name, status, kind):
    scanner = scan((DATA / "observed" / f"pyt_{name}.log").read_bytes(), chunk=100)
    for diagnosis in (scanner.diagnose(status), scanner.diagnose()):
        assert (diagnosis.kind, diagnosis.verified) == (kind, kind is None)
