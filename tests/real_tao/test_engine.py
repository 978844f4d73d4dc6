"""What only a real Docker engine shows. After each test, it has no container of the run."""

import math
import subprocess
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pexpect
import pytest

from tests.real_tao import engine
from tests.real_tao.forwarder import Forwarder
from tests.real_tao.namespace import as_nobody, with_private_tmp
from tests.real_tao.real_engine import TIMEOUT, RealEngine
from tests.real_tao.selection import for_each
from tests.rig.nvml import Card, Nvml
from tests.rig.terminal import wait_until
from tests.standin import checkpoints
from tests.user import kinds

pytestmark = [pytest.mark.real_tao, pytest.mark.docker]
matrix = pytest.mark.matrix
WAYS_IN = {
    "launcher": lambda user: user.launcher(),
    "launcher without tty": lambda user: user.launcher(tty=False),
    "run -it": lambda user: user.docker_run(),
    "run": lambda user: user.docker_run("--rm"),
    "run --init": lambda user: user.docker_run("--rm --init"),
}
USUAL = ["launcher", "run -it"]
SLOW = {"seconds_per_step": 0.5}


@pytest.fixture
def user_with():
    with ExitStack() as stack:

        def make(*network, **traits):
            user = stack.enter_context(closing(RealEngine(*network, **traits)))
            users.append(user)
            return user

        users = []
        yield make
        assert [container for user in users for container in user.containers()] == []


@pytest.fixture
def behind_forwarder(user_with):
    user = user_with(socket_name="engine.sock", **SLOW)
    forwarder = Forwarder(user.socket)
    yield user, forwarder
    forwarder.go_away()


def test_a_kill_by_the_kernel_is_host_oom_and_is_retried(user_with):
    user = user_with(host_mib_per_image=12)
    run = user.run(
        "taorun", "--deny", "workers", *user.docker_run("-it --rm --memory 160m --memory-swap 160m")
    )
    assert kinds(run) == ["host_oom", None]
    assert "Killed" not in user.output


@pytest.mark.parametrize("way_in", USUAL)
def test_a_hang_behind_sudo(user_with, way_in):
    user = user_with(freezes=True)
    job = ["taorun", "--hang-timeout", "3", "--max-attempts", "2", "sudo", *WAYS_IN[way_in](user)]
    run = user.run(
        *as_nobody(user.home, ["sh", "-c", 'umask 077; exec "$@"', "sh", *job], with_sudo=True), status=3
    )
    assert kinds(run) == ["hang", "hang"]
    assert len({each["container"] for each in run["attempts"]} - {None}) == 2


@for_each("way_in", USUAL, "launcher")
def test_a_retry_reads_its_spec_although_tmp_is_private(user_with, way_in):
    user = user_with(max_batch=8)
    assert kinds(user.run(*with_private_tmp(["taorun", *WAYS_IN[way_in](user)]))) == ["gpu_oom", None]


@for_each("seconds", [6, 20], 6)
@for_each("way_in", WAYS_IN, "launcher", "run")
def test_a_cancel_lets_the_trainer_save(user_with, way_in, seconds):
    user = user_with("detectnet_v2", seconds_to_save_on_interrupt=seconds, **SLOW)
    process = user.start(*as_nobody(user.home, ["taorun", *WAYS_IN[way_in](user)]))
    user.wait_for("step = 1 ")
    process.terminate()
    user.expect(process, 143)
    assert checkpoints.load(max(user.results.glob("*.ckzip"))).step > 0


@pytest.mark.parametrize("way_in", USUAL)
def test_an_engine_that_goes_away_and_comes_back_is_retried(behind_forwarder, way_in):
    user, forwarder = behind_forwarder
    process = user.start("taorun", *WAYS_IN[way_in](user))
    user.wait_for("Epoch 2/4")
    forwarder.go_away()
    user.wait_for("Docker does not answer")
    assert len(user.containers()) == 1
    user.set_machine(seconds_per_step=0)
    forwarder.come_back()
    run = user.expect(process, 0)
    assert kinds(run) == ["engine_lost", None]
    assert run["attempts"][1]["resumed_from"]


@matrix
def test_an_engine_that_stays_away_has_its_container_named_and_resume_ends_that(behind_forwarder):
    user, forwarder = behind_forwarder
    process = user.start("taorun", *user.launcher())
    user.wait_for("Epoch 2/4")
    forwarder.go_away()
    (container,) = user.containers()
    assert f"could not end container {container[:12]}" in user.expect(process, 1)["reason"]
    forwarder.come_back()
    run = user.run("taorun", "resume")  # the container has trained to its end meanwhile
    assert (run["model_epoch"], run["results_dir"]) == (4, str(user.results))


def test_the_detach_keys_are_no_success(user_with):
    user = user_with(**SLOW)
    terminal = pexpect.spawn(
        str(user.home / "bin" / "taorun"), user.docker_run("-it --rm --detach-keys ctrl-x"), env=user.env
    )
    terminal.expect("loss: ", timeout=TIMEOUT)
    terminal.sendcontrol("x")
    terminal.expect(r"its\s+detach", timeout=TIMEOUT)
    terminal.expect(pexpect.EOF)
    assert (terminal.wait(), kinds(user.show())) == (1, ["interrupted"])


def test_a_container_on_another_engine_is_stopped_there(behind_forwarder):
    user, _ = behind_forwarder
    user.set_machine(freezes=True, seconds_per_step=0)
    other, user.env["DOCKER_HOST"] = user.env["DOCKER_HOST"], f"unix://{user.home}/no-engine"
    options = ["--hang-timeout", "3", "--max-attempts", "2"]
    run = user.run("taorun", *options, "env", f"DOCKER_HOST={other}", *user.docker_run(), status=3)
    assert kinds(run) == ["hang", "hang"]


@pytest.mark.parametrize(
    "network, umask, model",
    [
        ("yolo_v4", "022", "weights/yolov4_resnet18_epoch_004.hdf5"),
        ("detectnet_v2", "077", "weights/model.hdf5"),
        pytest.param("yolo_v4", "077", "weights/yolov4_resnet18_epoch_004.hdf5", marks=matrix),
        pytest.param("unet", "022", "weights/model.tlt", marks=matrix),
        pytest.param("unet", "077", "weights/model.tlt", marks=matrix),
    ],
)
def test_roots_results_are_resumed_and_the_model_reaches_the_typed_path(user_with, network, umask, model):
    user = user_with(network, umask=umask, max_learning_rate=0.015, from_epoch=3)
    command = as_nobody(user.home, ["taorun", *user.launcher()])
    user.results.mkdir(0o777 - int(umask, 8), parents=True)  # as an earlier job of root's has left it
    run = user.run(*command)
    assert (kinds(run), run["warning"], user.results.stat().st_uid) == (["nan_loss", None], None, 0)
    assert run["attempts"][1]["resumed_from"] and user.stage.calls()[1].first_epoch == 3
    finished = checkpoints.load(user.results / model)
    assert finished.epoch == 4 and math.isfinite(finished.loss)


def test_try_removes_roots_files_and_a_container_that_would_be_kept(user_with):
    user = user_with(umask="077")
    user.env["TMPDIR"] = str(user.home)
    job = user.docker_run(f"-it --name {user.home.name}")
    assert user.start(*as_nobody(user.home, ["taorun", "try", *job])).wait(TIMEOUT) == 0, user.output
    assert not any(user.home.glob("taorun-*")) and not user.results.exists()


@for_each("rounds", [4, 20], 4)
def test_quick_failures_of_a_named_container_meet_no_conflict(user_with, rounds):
    user = user_with(max_batch=0)
    spec = Path(user.experiment.spec)
    spec.write_text(spec.read_text().replace("per_gpu: 16", f"per_gpu: {1 << (rounds - 1)}"))
    job = user.docker_run(f"-it --rm --name {user.home.name}")
    assert kinds(user.run("taorun", "--max-attempts", "99", *job, status=3)) == ["gpu_oom"] * rounds


def test_the_engine_does_not_restart_a_job_and_a_kept_container_is_named(user_with):
    user = user_with(max_batch=8)
    run = user.run("taorun", *user.docker_run("-it --restart on-failure"))
    assert (kinds(run), len(user.stage.calls())) == (["gpu_oom", None], 2)
    (kept,) = user.containers()
    assert f"container {kept[:12]} is stopped but kept" in user.output
    engine.docker("rm", kept)


@for_each("way_in", USUAL, "launcher")
@for_each("tenths", range(12), 3, 6)
def test_cancel_after_a_kill_9_during_the_start(user_with, way_in, tenths):
    user = user_with(freezes=True)
    process = user.start("taorun", *WAYS_IN[way_in](user))
    wait_until(lambda: any(user.home.glob("records/runs/*/attempt-1")))
    time.sleep(tenths / 10)
    process.kill()
    process.wait()
    assert user.run("taorun", "cancel")["outcome"] == "cancelled"


@for_each("hides_processes", [False, True], True)
def test_a_users_taorun_finds_roots_processes_and_takes_a_pause_for_no_hang(user_with, hides_processes):
    user = user_with(seconds_per_step=0.6)
    nvml = Nvml(user.home / "nvml", [Card(), Card()])
    user.env |= nvml.env
    job = ["taorun", "--hang-timeout", "3", *user.launcher()]
    process = user.start(*as_nobody(user.home, job, hides_processes=hides_processes))
    user.wait_for("loss: ")
    (container,) = user.containers()
    trainer = subprocess.check_output(["docker", "top", container, "-o", "pid"]).split()[-1]
    nvml.hold(1, int(trainer), mib=500)
    engine.docker("pause", container)
    time.sleep(5)
    engine.docker("unpause", container)
    run = user.expect(process, 0)
    assert kinds(run) == [None]
    assert [(gpu["index"], gpu["others"]) for gpu in run["attempts"][0]["gpus"]] == [(1, [])]
