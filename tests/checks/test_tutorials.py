"""NVIDIA's tutorials raise no alarm, once their placeholders are filled in and their data are there."""

import re
import shutil

import pytest

from taorun.doctor.contents import Contents
from tests.checks import datasets
from tests.checks.fitted import fit_data
from tests.jobs import command_of, host_with
from tests.shared_data import DATA, needs_shared, rows

pytestmark = needs_shared
TUTORIALS = {f"{number} {row['spec']}": row for number, row in enumerate(rows("tutorials/commands.jsonl"))}


def filled_in(text):
    """As the notebooks' `sed` lines and their readers do."""
    text = re.sub(r"(num_examples_per_epoch:) \d+", r"\1 100", text)
    text = re.sub(
        r"(?m)(^\s*(- )?\w+: *)[\"']?\?\?\?[\"']?", lambda found: f"{found[1]}/given/{found.end()}", text
    )
    return re.sub(
        r"""(?i:/path/to)|(?<=["' ])(YOUR_\w+|[A-Z_]+(DIR|PATH|MODEL))\b|<[^>\n]*>""", "/given", text
    )


@pytest.mark.parametrize("tutorial", TUTORIALS.values(), ids=TUTORIALS)
def test_no_error_and_no_warning(tutorial, tmp_path):
    root = tmp_path / "root"
    spec = filled_in((DATA / "tutorials" / tutorial["spec"]).read_text())
    datasets.write(root / tutorial["spec_in_container"].lstrip("/"), spec)
    command = command_of(tutorial["command"], host_with(tmp_path, "tao", mounts={root: "/"}))
    fit_data(command.job)

    contents = Contents(command.job, command.info, None)
    findings = list(contents.findings())
    shutil.rmtree(root)

    assert [str(each) for each in findings if each.is_fault or "failed" in each.message] == []
    is_read = any(each.check == "data" and each.status == "ok" for each in findings)
    assert (
        is_read
        or not command.job.network.layout
        or re.search(r"lmdb|panoptic_json", spec + tutorial["command"])
    )
