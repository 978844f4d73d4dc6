"""The job runs on the GPUs that it was given, and those are the ones that are watched."""

import os

import pytest

from taorun.errors import UsageError
from taorun.runtime.variables import variables_for
from tests.jobs import command_of, command_with, host_with, retry
from tests.rig.nvml import Card, Nvml
from tests.rig.terminal import wait_until
from tests.truth.scripted import JOB, write_job
from tests.user import remedies

# CUDA's first card is the host's second, as where that one is faster.
ON_THE_SECOND_CARD = """
held = pathlib.Path({folder!r}, "gpu1", "processes")
held.mkdir(exist_ok=True)
(held / str(os.getpid())).write_text("1000 90")
time.sleep(1)
if any(each.name != str(os.getpid()) and os.path.exists(f"/proc/{{each.name}}") for each in held.iterdir()):
    sys.exit("CUDA out of memory")
train()
"""


@pytest.mark.parametrize("crowded, waits", [(0, False), (1, True)])
def test_the_card_on_which_the_job_appears_is_watched(user, tmp_path, crowded, waits):
    nvml = Nvml(tmp_path / "nvml", [Card(total_mib=4096), Card(total_mib=24576)])
    user.env |= nvml.env
    write_job(user, ON_THE_SECOND_CARD.format(folder=str(nvml.folder)))
    nvml.hold(crowded, os.getpid(), mib=20000 if waits else 4000)
    process = user.start(*JOB)
    if waits:
        wait_until(
            lambda: any(b"waiting up to" in each.read_bytes() for each in user.records.rglob("*.jsonl"))
        )
        nvml.release(crowded, os.getpid())
    assert user.finish(process).returncode == 0
    run = user.show()
    assert [[gpu["index"] for gpu in each["gpus"]] for each in run["attempts"]] == [[1]] * (1 + waits)
    assert remedies(run) == [[]] * waits


@pytest.fixture
def under_slurm(tmp_path):
    """Parses a command in a job that has the second GPU of its node, behind Slurm's device limits."""

    def parse(line, given="1"):
        host = host_with(tmp_path, "docker", "tao", SLURM_JOB_GPUS=given, CUDA_VISIBLE_DEVICES="0")
        with Nvml(tmp_path / "nvml", [Card(uuid="GPU-bb")]).in_this_process():
            return command_of(line, host)

    return parse


@pytest.mark.parametrize("asked", ["all", "1", "count=1"])
def test_under_slurm_a_container_gets_the_jobs_own_card(under_slurm, asked):
    argv = retry(under_slurm(f"docker run --gpus {asked} image ssd train")).argv
    assert argv == ("docker", "run", "--gpus", '"device=GPU-bb"', "image", "ssd", "train")


@pytest.mark.parametrize(
    "way_in", ["tao", "docker run --gpus device=0 image", "docker run --runtime nvidia image"]
)
def test_or_is_refused_where_it_would_get_another_jobs(under_slurm, way_in):
    with pytest.raises(UsageError, match="Slurm has"):
        under_slurm(f"{way_in} ssd train")


@pytest.mark.parametrize("way_in, given", [("tao", "0"), ("docker run --gpus device=1 image", "1")])
def test_but_not_within_the_allocation(under_slurm, way_in, given):
    assert under_slurm(f"{way_in} ssd train", given).trains


@pytest.mark.parametrize(
    "line, tasks, opts_out",
    [
        ("dino train train.num_gpus=2", "1", True),
        ("dino train train.num_gpus=2", "2", False),
        ("dino train train.num_gpus=1", "1", False),
        ("ssd train --gpus 2", "1", False),
        ("srun --gpus 2 dino train train.num_gpus=2", None, True),
        ("srun --ntasks-per-node=2 dino train train.num_gpus=2", None, False),
        ("docker run image dino train train.num_gpus=2", "1", False),
    ],
)
def test_lightning_starts_its_own_ranks_in_a_step_of_one_task(tmp_path, line, tasks, opts_out):
    host = host_with(tmp_path, "dino", "ssd", "srun", "docker", **{"SLURM_NTASKS": tasks} if tasks else {})
    assert (variables_for(command_of(line, host).job).get("SLURM_JOB_NAME") == "bash") == opts_out


def test_a_torchrun_network_gets_a_free_port_where_it_shares_the_network(tmp_path):
    assert int(variables_for(command_with(tmp_path, "rtdetr").job)["PET_MASTER_PORT"]) != 29500
    assert variables_for(command_with(tmp_path, "rtdetr", PET_MASTER_PORT="1").job) == {}
    host = host_with(tmp_path, "docker")
    assert variables_for(command_of("docker run image rtdetr train", host).job) == {}
    assert variables_for(command_of("docker run --network host image rtdetr train", host).job)
