"""Sweeps through submitit: on its local executor always, and on a real Slurm where one starts."""

import json
import shlex
import signal
from dataclasses import replace

import psutil
import pytest

from tests.rig.nvml import Card, Nvml
from tests.sweeps.cluster import running_cluster
from tests.sweeps.sweeping import KEY, by_number, checkpoints, sweep, wait_until, write_sweep
from tests.user import files_under


@pytest.fixture(scope="module")
def _started_cluster():
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(_started_cluster):
    yield _started_cluster
    _started_cluster.drain()


@pytest.fixture
def user(user_with):
    """Whose jobs stand still in their second epoch, until `thaw`."""
    return user_with("container", gpus=2, freezes=True, from_epoch=2)


def thaw(user):
    user.stage.set_machine(replace(user.stage.machine, freezes=False))


def slurm_sweep(user, grid, more=""):
    return write_sweep(user, f'[grid]\n{grid}\n[slurm]\ntime = "1h"\n{more}', epochs=3, after=["-k", KEY])


def test_the_local_executor_requeues_and_resumes_a_trial(user):
    process = user.start(
        "sweep", "--slurm", "--json", slurm_sweep(user, "batch_size = [8]", 'executor = "local"')
    )
    wait_until(lambda: checkpoints(user))
    thaw(user)
    [controller] = psutil.Process(process.pid).children()
    controller.children()[0].send_signal(signal.SIGUSR2)

    ended = user.finish(process)

    assert ended.returncode == 0, ended.stderr
    assert [call.first_epoch for call in user.stage.calls()] == [1, 2]
    assert not [file for file, data in files_under(user.records).items() if KEY.encode() in data]


@pytest.mark.slurm
def test_the_time_limit_and_preemption_requeue_an_array_that_outlives_its_sweep(cluster, user):
    cluster.admit(user)
    path = slurm_sweep(user, "batch_size = [4, 8]")
    process = user.start("sweep", "--slurm", path)
    wait_until(lambda: len(checkpoints(user)) == 2)
    assert sorted(user.settings("gpus")) == [[0], [1]]
    first, second = sorted(cluster.jobs())
    assert second == first.removesuffix("_0") + "_1"
    process.kill()
    user.finish(process)
    process = user.start("sweep", "--slurm", "--json", path)
    thaw(user)

    cluster.ask("scancel", "--signal=USR2", first)  # as Slurm does shortly before the time limit
    wait_until(lambda: first in cluster.jobs("--states=PD"))
    cluster.ask("srun", "--partition=urgent", "--exclusive", "true")
    ended = user.finish(process)

    assert ended.returncode == 0, ended.stderr
    assert sorted(call.first_epoch for call in user.stage.calls()) == [1, 1, 2, 2]
    assert by_number(json.loads(ended.stdout), "outcome") == ["succeeded"] * 2
    assert " starts: " not in ended.stderr


@pytest.mark.slurm
def test_cancelling_the_sweep_cancels_its_jobs(cluster, user):
    cluster.admit(user)
    process = user.start(
        "sweep", "--slurm", "--json", slurm_sweep(user, "batch_size = [4, 8]", "at_once = 1")
    )
    wait_until(lambda: checkpoints(user))

    process.send_signal(signal.SIGINT)
    ended = user.finish(process)

    assert (ended.returncode, cluster.jobs(), user.stage.running_jobs()) == (130, [], [])
    assert by_number(json.loads(ended.stdout), "outcome") == ["cancelled", "pending"]


@pytest.mark.slurm
def test_the_job_of_a_trial_that_was_dropped_is_cancelled(cluster, user):
    cluster.admit(user)
    process = user.start("sweep", "--slurm", slurm_sweep(user, "batch_size = [4]"))
    wait_until(user.stage.calls)
    process.kill()
    user.finish(process)
    process = user.start("sweep", "--slurm", slurm_sweep(user, "batch_size = [8]"))
    wait_until(lambda: 8 in user.settings("batch"))

    process.send_signal(signal.SIGINT)
    user.finish(process)

    wait_until(lambda: not cluster.jobs())


@pytest.mark.slurm
def test_what_slurm_refuses_is_told(cluster, user):
    cluster.admit(user)
    ended, standings = sweep(user, "--slurm", slurm_sweep(user, "batch_size = [4]", 'partition = "none"'))
    assert (ended.returncode, user.stage.calls()) == (1, [])
    assert "nvalid partition" in standings["reason"]


@pytest.mark.slurm
def test_a_container_trains_on_the_gpu_that_slurm_gave_and_the_launcher_is_refused(
    cluster, user_with, tmp_path
):
    user = user_with(gpus=2)
    cluster.admit(user)
    user.env |= Nvml(tmp_path / "nvml", [Card(), Card()]).env
    job = user.stage.write_experiment("yolo_v4", epochs=1).words
    cluster.ask("sbatch", "--gpus=1", "--output=/dev/null", "--wrap=sleep 600")
    wait_until(lambda: cluster.jobs("--states=R"))

    refused = user.paste(shlex.join(["srun", "--gpus=1", "taorun", *job]))
    assert (refused.returncode, user.stage.calls()) == (2, [])
    assert "Slurm has given this job only some" in refused.stderr

    done = user.paste(shlex.join(["srun", "--gpus=1", "taorun", *user.stage.docker_run(), *job]))
    assert (done.returncode, user.settings("gpus")) == (0, [[1]]), done.stderr
