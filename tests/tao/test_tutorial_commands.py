"""NVIDIA's tutorial commands, with their derived specs read back by protobuf and OmegaConf."""

import re
import shlex
from pathlib import Path

import pytest

from taorun.retry.remedies import REMEDIES
from taorun.spec import parse_spec
from taorun.tao.networks import known_networks
from tests.jobs import command_of, host_with, retry, tutorial_command
from tests.shared_data import DATA, needs_shared, rows
from tests.spec.readers import read_elsewhere

pytestmark = [
    needs_shared,
    pytest.mark.parametrize("row", rows("tutorials/commands.jsonl"), ids=lambda row: row["spec"]),
]
COUNTED_IN_STEPS = re.compile(r"_steps$|^num_steps_per_eval$|^train\.max_iters$")


@pytest.fixture
def command(tmp_path, row):
    command = tutorial_command(tmp_path, row, DATA / "tutorials" / row["spec"])
    assert (command.trains, command.job.trouble) == (True, None)
    assert command.job.network.name in known_networks()
    return command


def reread(job, invocation, folder):
    """The retry as a job of its own, and the values in which its spec differs."""
    derived = invocation.files.get(Path("/scratch/spec") / job.spec_path.name, job.spec.data)
    (folder / "retry").mkdir()
    (folder / "retry" / job.spec_path.name).write_bytes(derived)
    spec_folder = str(Path(invocation.argv[invocation.argv.index("-e") + 1]).parent)
    host = host_with(folder, "tao", mounts={folder / "retry": spec_folder})
    before, after = read_elsewhere(job.spec), read_elsewhere(parse_spec(derived, job.spec_path.name))
    differences = {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}
    return command_of(shlex.join(invocation.argv), host).job, differences


def test_the_batch_remedy(command, tmp_path):
    job = command.job
    is_fixed = job.text(job.network.pruned) and job.network.pruning_fixes_batch
    if is_fixed or job.network.name == "heartratenet":
        assert REMEDIES["batch"].obstacle(job)
        return
    assert not REMEDIES["batch"].obstacle(job)
    batch = job.plan.batch // 2 or 2  # where it is 1 already, any other value shows the same
    invocation = retry(command, batch=batch)
    retried, differences = reread(job, invocation, tmp_path)
    [(path, value)] = [item for item in differences.items() if not COUNTED_IN_STEPS.search(item[0])]
    assert value == batch == retried.plan.batch
    assert path in job.held(job.network.batch)
    assert [new for old, new in zip(command.argv, invocation.argv, strict=True) if old != new] == [
        f"/taorun/id/{job.spec_path.name}"
    ]


def test_the_gpu_remedy(command, tmp_path, row):
    job = command.job
    if len(job.plan.gpus) == 1:  # as the user would ask for more
        in_spec = job.held(["train.num_gpus", "num_gpus", "train.gpu_ids"])
        more = f" {in_spec[0]}={'[0,1,2,3]' if 'ids' in in_spec[0] else 4}" if in_spec else " --gpus 4"
        (tmp_path / "four").mkdir()
        command = tutorial_command(
            tmp_path / "four", {**row, "command": row["command"] + more}, job.spec_path
        )
    job = command.job
    assert len(job.plan.gpus) >= 4
    retried, differences = reread(job, retry(command, gpus=(0, 1)), tmp_path)
    assert retried.plan.gpus == (0, 1)
    assert retried.count("--gpus") in (None, 2)
    assert retried.value("--gpu_index") in (None, [0, 1])
    assert all(
        "gpu" in path or COUNTED_IN_STEPS.search(path) or "examples_per_epoch" in path for path in differences
    )
