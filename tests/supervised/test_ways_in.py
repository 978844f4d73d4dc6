import shlex
import subprocess

import pytest

from tests.rig.terminal import wait_until
from tests.standin.scripts import write_executable
from tests.user import kinds

WRAPPINGS = {
    "docker run": lambda run, job: [*run, *job],
    "sudo docker run": lambda run, job: ["sudo", *run, *job],
    "a script in the container": lambda run, job: [
        *run,
        "bash",
        "-c",
        f"echo begin && {shlex.join(job)} 2>&1 | cat",
    ],
    "a script on the host": lambda run, job: ["bash", "-c", f"sudo {shlex.join([*run, *job])}; echo end"],
    "an entry point": lambda run, job: [*run[:-1], "--entrypoint", job[0], run[-1], *job[1:]],
}


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_a_container_started_by_hand_gets_remedies(user_with, wrap):
    user = user_with("docker", max_batch=8, xla_broken=True)
    run = user.stage.docker_run("-e", "TF_XLA_FLAGS=--tf_xla_auto_jit=2")
    done = user.run(*wrap(run, user.stage.write_experiment("yolo_v4").words))
    assert (done.returncode, kinds(user.show())) == (0, ["xla", "gpu_oom", None]), done.stderr
    assert user.paste(user.show()["next_time"]).returncode == 0
    assert user.settings("batch") == [16, 16, 8, 8]


@pytest.mark.parametrize("way_in, program", [("container", ""), ("launcher", "tao model ")])
def test_a_script_on_the_host_gets_remedies(user_with, way_in, program):
    user = user_with(way_in, max_batch=8)
    experiment = user.stage.write_experiment("yolo_v4")
    script = f'SPEC={experiment.spec}; {program}yolo_v4 train -e "$SPEC" -r {experiment.results}'
    assert user.run("bash", "-c", script).returncode == 0
    assert user.settings("batch") == [16, 8]


def test_xla_goes_off_where_the_script_itself_turns_it_on(user_with):
    user = user_with("docker", xla_broken=True)
    script = (
        f"export TF_XLA_FLAGS=--tf_xla_auto_jit=2; {shlex.join(user.stage.write_experiment('unet').words)}"
    )
    assert user.run(*user.stage.docker_run(), "bash", "-c", script).returncode == 0
    assert user.settings("xla") == [True, False]


def test_a_named_container_without_rm_makes_way_for_the_retry(user_with, tmp_path):
    user = user_with("docker", max_batch=8)
    run = [
        word
        for word in user.stage.docker_run("--name", "mine", "--cidfile", tmp_path / "id")
        if word != "--rm"
    ]
    assert user.run(*run, *user.stage.write_experiment("yolo_v4").words).returncode == 0
    assert (tmp_path / "id").read_text() == user.show()["attempts"][0]["container"]


def test_behind_sudo_the_launchers_container_is_still_found_and_ended(user_with):
    user = user_with(max_batch=8, hangs_after_fatal=True)
    job = user.stage.write_experiment("yolo_v4").words
    assert user.run("--grace", "0.3", "--max-attempts", "1", "sudo", "tao", "model", *job).returncode in (
        1,
        3,
    )
    assert user.show()["attempts"][0]["container"]
    assert user.stage.running_containers() == []


def test_somebody_elses_container_is_left_alone(user_with):
    user = user_with("docker", max_batch=8, hangs_after_fatal=True)
    sleeper = [word for word in user.stage.docker_run("--name", "theirs") if word != "-it"]
    theirs = subprocess.Popen([*sleeper, "sleep", "600"], env=user.env, stdin=subprocess.DEVNULL)
    try:
        wait_until(user.stage.running_containers)
        before = user.stage.running_containers()
        job = user.stage.write_experiment("yolo_v4").words
        assert user.run(*user.stage.docker_run("--name", "theirs"), *job).returncode == 1
        assert user.run("--grace", "0.3", *user.stage.docker_run(), *job).returncode == 0
        assert user.stage.running_containers() == before
    finally:
        theirs.kill()
        theirs.wait()


@pytest.mark.parametrize("option", ["-d", "-itd", "--detach"])
def test_a_detached_container_is_refused(user_with, option):
    user = user_with("docker")
    done = user.run(*user.stage.docker_run(option), *user.stage.write_experiment("ssd").words)
    assert (done.returncode, user.stage.calls()) == (2, [])
    assert "drop -d" in done.stderr


def test_another_command_keeps_its_own_exit_status(user_with):
    user = user_with("container")
    user.write_program("converter", "sys.exit(7)")
    assert user.run("--", "converter", "-k", "x").returncode == 7


def test_another_command_that_says_fail_and_exits_0_has_failed(user_with):
    user = user_with("container")
    user.write_program("dino", "say('Execution status: FAIL\\n')")
    assert user.run("dino", "export").returncode == 1


def test_tlt_train_gets_remedies(user_with):
    user = user_with("container", max_batch=8, release=3)
    script = '#!/bin/sh\ncase $* in *--gpu_index*) exit 2 ;; esac\nnet=$1; shift; "$net" train "$@"\n'
    write_executable(user.stage.bin / "tlt-train", script)
    network, _, *arguments = user.stage.write_experiment("ssd").words
    assert user.run("tlt-train", network, *arguments).returncode == 0
    assert user.show()["next_time"].startswith("taorun tlt-train ssd ")
    assert user.paste(user.show()["next_time"]).returncode == 0
    assert user.settings("batch") == [16, 8, 8]


def test_a_script_in_an_image_runs_once_and_is_told_where_taorun_goes(user_with):
    user = user_with("docker")
    (user.stage.workspace / "flow.sh").write_text("exit 7\n")
    done = user.run(*user.stage.docker_run("-w", user.stage.job_workspace), "bash", "flow.sh")
    assert (done.returncode, "put taorun inside the container" in done.stderr) == (7, True)


def test_the_api_client_runs_once_and_doctor_knows_it_from_the_launcher(user_with):
    user = user_with("container")
    write_executable(user.stage.bin / "tao", '#!/bin/sh\necho "$@"; exit\nfrom tao_cli.tao import cli\n')
    done = user.run("tao", "dino", "create-job")
    assert (done.returncode, done.stdout, "on a server" in done.stderr) == (0, b"dino create-job\n", True)
    assert not list(user.records.glob("runs/*"))
    assert b"not the launcher" in user.run("doctor").stdout
