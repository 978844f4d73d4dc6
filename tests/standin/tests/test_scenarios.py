"""Each scenario fails as its report did, again and again, until a setting changes."""

import re

import pytest

from tests.rig.terminal import run
from tests.standin.scenarios import SCENARIOS

PREFIXES = {"launcher": ["tao", "model"], "old_launcher": ["tao"]}
# The message, and a cure: an edit of the spec or more flags.
CASES = {
    "gpu_oom": ("Ran out of GPU memory", ("gpu: 16", "gpu: 8"), []),
    "dali_oom": (
        "Can't allocate",
        (r'tfrecords_path: "(.*)/tfrecords.*', r'image_directory_path: "\1" label_directory_path: "\1"'),
        [],
    ),
    "xla": ("not supported by XLA service", None, ["--gpus", "1"]),
    "driver": ("undefined symbol: cuIpcOpenMemHandle_v2", None, []),
    "conv_no_algorithm": ("No algorithm worked!", ("gpu: 32", "gpu: 8"), []),
    "cuda_fault": ("Unexpected Event status: 1", ("gpu: 16", "gpu: 8"), []),
    "unknown": ("RuntimeError", None, []),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(name, tmp_path):
    message, edit, flags = CASES[name]
    argv, _, stage = SCENARIOS[name].prepare(tmp_path)
    words = [*PREFIXES.get(SCENARIOS[name].way_in, []), *argv]
    with stage:
        assert message in run(stage, words).output
        if edit:
            spec = stage.host_path(stage.calls()[0].spec_path)
            spec.write_text(re.sub(*edit, spec.read_text()))
        output = run(stage, words + flags).output
    cured = bool(edit or flags)
    assert (message not in output) is cured
    assert ("Traceback" not in output and "signal" not in output) is cured
