"""`taorun doctor` on the launcher, Docker and the GPUs."""

import os

import pytest

from taorun.doctor.engine import _check_rootless
from taorun.runtime.base import RuntimeInfo
from tests.rig import nvml
from tests.rig.launchers import NEW, OLD, LauncherStage
from tests.rig.nvml import Card
from tests.standin.launcher import IMAGE
from tests.standin.scripts import write_executable

KEY = "c2VjcmV0LW1vZGVsLWtleQ"


def by_hand(patient, *options):
    return [*patient.stage.docker_run(*options), *patient.stage.write_experiment("ssd").words]


@pytest.mark.parametrize("way_in", ["launcher", "old_launcher", "docker", "container"])
def test_a_healthy_job_passes_and_nothing_is_started_or_written(patient_with, way_in):
    patient = patient_with(way_in)
    stage = patient.stage
    words = by_hand(patient) if way_in == "docker" else stage.write_experiment("ssd").words
    before = {path: path.lstat().st_mtime_ns for path in stage.folder.rglob("*")}

    report = patient.examine("--max-time", "9h", *words)

    assert report.having("error") == []
    assert set(report.having("warning")) <= {"disk"}  # the disk is the real one
    assert {"gpus", "memory", "spec", "paths", "results", "shm"} <= set(report.having("ok"))
    assert {path: path.lstat().st_mtime_ns for path in stage.folder.rglob("*")} == before


def test_the_table_names_the_trouble_and_its_fix(patient):
    done = patient.run(*patient.stage.write_experiment("ssd").words, "--gpus", "2")
    assert done.returncode == 1
    assert "error    gpus          the job needs GPU 1, and this machine has 1" in done.stdout
    assert "fix: ask only for those" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("errors: 1,")


def test_a_bad_option_is_bad_usage(patient):
    done = patient.run("--min-batch", "eight", "ssd", "train")
    assert (done.returncode, done.stdout) == (2, "")


def test_no_launcher_is_a_finding(patient):
    (patient.stage.bin / "tao").unlink()
    report = patient.examine("ssd", "train", "-e", "/spec.txt")
    assert "pip install nvidia-tao" in report.text("command", "error")
    assert report.text("docker", "ok")
    assert patient.examine().having("error") == []
    (patient.stage.bin / "docker").unlink()
    assert patient.examine().having("error") == ["launcher"]


def test_a_broken_launcher_is_quoted(patient):
    patient.replace("tao", "printf 'Traceback:\\nNo module named distutils\\n' >&2; exit 1")
    assert "No module named distutils" in patient.examine().text("launcher", "error")


def test_the_key_is_masked_wherever_it_turns_up(patient):
    words = [*patient.stage.write_experiment("ssd").words, "-k", KEY, "-m", f"/models/{KEY}.tlt"]
    for output in (patient.run(*words).stdout, patient.run("--json", *words).stdout):
        assert "/models/<KEY>.tlt" in output
        assert KEY not in output


def test_the_key_is_masked_in_words_that_make_no_command(patient_with):
    report = patient_with("docker").examine(f"KEY={KEY}", "ssd", "train")
    assert "`KEY=<KEY>`" in report.text("command", "error")


@pytest.mark.launcher
@pytest.mark.parametrize("release, tag", [(OLD, "4.0.0-tf1.15.5"), (NEW, "5.0.0-tf1.15.5")])
def test_the_real_launcher_tells_release_image_and_registry(patient_with, tmp_path, release, tag):
    patient = patient_with(stage=LauncherStage(tmp_path / "stage", release), driver_version="510.47.03")
    patient.replace("docker", '[ "$1" != image ] || { echo "Error: No such image: $5" >&2; exit 1; }')
    words = patient.stage.write_experiment("ssd").words

    report = patient.examine(*words)
    assert report.having("error") == []
    assert f"TAO {release}" in report.text("launcher", "ok")
    assert f"docker pull nvcr.io/nvidia/tao/tao-toolkit:{tag}" in report.text("image", "warning")
    assert f"older than {520 if release == OLD else 525}" in report.text("driver", "warning")

    (patient.stage.home / ".docker/config.json").write_text('{"auths": {"example.com": {}}}')
    report = patient.examine("yolov4", *words[1:])
    assert "docker login nvcr.io" in report.text("login", "error")
    assert "did you mean yolo_v4" in report.text("launcher", "error")


ENGINES = {
    "down": ("echo 'Cannot connect to the Docker daemon' >&2; exit 1", "docker", "systemctl restart"),
    "down, with status 0": (
        """exec echo '{"ServerErrors": ["Cannot connect"]}'""",
        "docker",
        "Cannot connect",
    ),
    "not allowed": ("echo 'permission denied while trying to connect' >&2; exit 1", "docker", "usermod"),
    "no runtime": (
        """exec echo '{"ServerVersion": "28.0.0", "Runtimes": {"runc": {}}}'""",
        "runtime",
        "nvidia-container-toolkit",
    ),
}


@pytest.mark.parametrize("script, check, fix", ENGINES.values(), ids=ENGINES)
def test_engine_troubles(patient, script, check, fix):
    patient.replace("docker", script)
    assert fix in patient.examine().text(check, "error")


def test_the_hook_serves_without_a_registered_runtime(patient):
    patient.replace("docker", ENGINES["no runtime"][0])
    write_executable(patient.stage.bin / "nvidia-container-runtime-hook", "#!/bin/sh\n")
    assert patient.examine().text("runtime", "ok")


def test_docker_run_without_gpus(patient):
    words = [word for word in by_hand(patient) if word not in ("--gpus", "all")]
    assert "--gpus all" in patient.examine(*words).text("runtime", "error")


def test_files_are_not_judged_for_an_engine_elsewhere(patient):
    report = patient.examine("ssd", "train", "-e", "/nowhere.txt", DOCKER_HOST="ssh://trainer.invalid")
    assert "another machine" in report.text("docker", "unknown")
    assert not {"spec", "gpus"} & {each["check"] for each in report.findings}


def test_sudo_whose_password_is_only_remembered(patient):
    assert patient.examine("sudo", *by_hand(patient)).text("sudo", "ok")
    patient.replace(
        "sudo", "case \" $* \" in *' -k '*) echo 'sudo: a password is required' >&2; exit 1; esac"
    )
    report = patient.examine("sudo", *by_hand(patient))
    assert "at a retry" in report.text("sudo", "warning")
    assert report.text("docker", "ok")


CUDA_12 = ("CUDA_VERSION=12.4.0.041", "CUDA_DRIVER_VERSION=550.54.14")
PAIRINGS = {  # the image's variables, the driver, the card; then the verdicts on driver and architecture
    "suited": (CUDA_12, "550.54.14", Card(), "ok", "ok"),
    "same major version": (CUDA_12, "535.104.05", Card(), "warning", "ok"),
    "too old on GeForce": (CUDA_12, "470.57.02", Card("NVIDIA GeForce RTX 2080"), "error", "ok"),
    "forward compatibility": (CUDA_12, "470.57.02", Card("Tesla T4"), "warning", "ok"),
    "Kepler": (CUDA_12, "550.54.14", Card(capability="3.7"), "ok", "error"),
    "Maxwell": (CUDA_12, "550.54.14", Card(capability="5.2"), "ok", "warning"),
    "Blackwell": (CUDA_12, "580.65.06", Card(capability="12.0"), "ok", "warning"),
    "Volta on 13": (["CUDA_VERSION=13.0.1"], "580.65.06", Card(capability="7.0"), "ok", "error"),
    "Volta, which PyTorch is not built for": (
        (*CUDA_12, "TORCH_CUDA_ARCH_LIST=7.5 8.0 9.0+PTX"),
        "550.54.14",
        Card(capability="7.0"),
        "ok",
        "error",
    ),
    "Volta on 12": (CUDA_12, "550.54.14", Card(capability="7.0"), "ok", "ok"),
    "an image that does not say": ((), "550.54.14", Card(), "unknown", "unknown"),
}


@pytest.mark.parametrize("variables, driver, card, on_driver, on_card", PAIRINGS.values(), ids=PAIRINGS)
def test_driver_and_card_against_the_image(patient_with, variables, driver, card, on_driver, on_card):
    patient = patient_with("docker", [card], driver_version=driver)
    patient.pull(*variables)
    report = patient.examine(*by_hand(patient))
    assert report.text("driver", on_driver)
    assert report.text("architecture", on_card)


@pytest.mark.parametrize(
    "tag, card, check, status, text",
    [
        ("6.26.3-pyt", Card("NVIDIA GeForce RTX 4090"), "driver", "error", "install driver 580"),
        ("7.0.1-pyt", Card("Tesla T4"), "driver", "warning", "install driver 595"),
        ("6.0.0-pyt", Card(capability="7.0"), "architecture", "error", "too old"),
        ("6.0.0-tf2", Card(capability="7.0"), "architecture", "ok", "suits"),
    ],
)
def test_an_image_that_is_not_pulled_is_judged_by_its_tag(patient_with, tag, card, check, status, text):
    patient = patient_with("docker", [card], driver_version="550.54.14")
    patient.replace("docker", '[ "$1" != image ] || { echo "Error: No such image: $5" >&2; exit 1; }')
    words = [f"example.invalid/tao/tao-toolkit:{tag}" if word == IMAGE else word for word in by_hand(patient)]
    assert text in patient.examine(*words).text(check, status)


def test_a_rootless_engine_is_an_error_where_the_launchers_own_socket_is_missing(tmp_path):
    rootless, socket = {"SecurityOptions": ["name=rootless"]}, tmp_path / "docker.sock"
    launcher = RuntimeInfo(fixed_socket=str(socket))
    assert [each.status for each in _check_rootless(launcher, rootless)] == ["error"]
    assert not [*_check_rootless(launcher, {}), *_check_rootless(RuntimeInfo(), rootless)]
    socket.touch()
    assert not list(_check_rootless(launcher, rootless))


@pytest.mark.parametrize(
    "network, options, warned",
    [
        ("dino", ["--user", "1234:1234"], True),
        ("dino", ["--user", "1234:1234", "-e", "USER=me"], False),
        ("dino", ["--user", "1000"], False),
        ("ssd", ["--user", "1234:1234"], False),
    ],
)
def test_pytorch_needs_a_name_for_the_containers_user(patient_with, network, options, warned):
    patient = patient_with("docker")
    report = patient.examine(*patient.stage.docker_run(*options), network, "train", "-e", "/spec")
    assert ("has no name" in report.text("docker", "warning")) == warned


def test_inside_a_container_its_own_cuda_counts(patient_with):
    patient = patient_with("container", [Card("GeForce GTX 1080")], driver_version="470.57.02")
    assert "needs 525" in patient.examine(CUDA_VERSION="12.0.1").text("driver", "error")


def test_only_the_jobs_own_gpus_count(patient_with):
    patient = patient_with(cards=[Card(), Card()])
    patient.nvml.hold(1, os.getpid(), mib=9000)
    words = patient.stage.write_experiment("ssd").words
    assert not patient.examine(*words).text("memory", "warning")
    assert f"process {os.getpid()}" in patient.examine(*words, "--gpu_index", "1").text("memory", "warning")
    one_card = ["device=0" if word == "all" else word for word in by_hand(patient)]
    report = patient.examine(*one_card, "--gpus", "2")
    assert "cannot see" in report.text("gpus", "error")


@pytest.mark.parametrize(
    "code, status, fix",
    [
        (nvml.LIB_RM_VERSION_MISMATCH, "error", "reboot"),
        (nvml.DRIVER_NOT_LOADED, "error", "modprobe"),
        (nvml.NO_PERMISSION, "unknown", "nvidia-smi"),
    ],
)
def test_nvml_that_does_not_start(patient, code, status, fix):
    patient.nvml.fail("nvmlInit", code)
    assert fix in patient.examine().text("gpus", status)
