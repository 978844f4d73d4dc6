"""Through the real pynvml binding, over a test build of the NVML library."""

import subprocess

import pytest

from tests.rig.nvml import DRIVER_NOT_LOADED, EVERY_CALL, GPU_IS_LOST, NOT_SUPPORTED, Card, Nvml
from tests.rig.terminal import wait_until
from tests.user import kinds, remedies


@pytest.fixture
def on_cards(user_with, tmp_path):
    def on_cards(*cards, way_in="container", nvml_traits=None, **traits):
        nvml = Nvml(tmp_path / "nvml", cards, **nvml_traits or {})
        user = user_with(
            way_in, gpus=len(cards), cards_folder=str(nvml.folder), seconds_per_step=0.1, **traits
        )
        user.env |= nvml.env
        return user, nvml

    return on_cards


@pytest.fixture
def stranger():
    process = subprocess.Popen(["sleep", "600"])
    yield process
    process.kill()
    process.wait()


def notes(user):
    journals = user.records.glob("runs/*/journal.jsonl")
    return "".join(path.read_text() for path in journals)


@pytest.mark.parametrize("way_in", ["container", "launcher"])
def test_the_jobs_own_gpu_is_sampled_with_who_else_is_on_it(on_cards, stranger, way_in):
    user, nvml = on_cards(Card(), Card(total_mib=8192), way_in=way_in)
    nvml.hold(1, stranger.pid, mib=300)
    assert (
        user.run(*user.stage.write_experiment("yolo_v4", batch=8).words, "--gpu_index", "1").returncode == 0
    )
    [gpu] = user.show()["attempts"][0]["gpus"]
    assert (gpu["index"], gpu["total_mib"]) == (1, 8192)
    assert 300 + 8 * 256 <= gpu["peak_mib"] <= 8192
    assert gpu["peak_utilisation"] > 0
    assert gpu["others"] == [{"pid": stranger.pid, "name": "sleep", "peak_mib": 300}]


def test_a_retry_waits_for_memory_to_come_back(on_cards, tmp_path):
    user, nvml = on_cards(Card())
    spec = tmp_path / "spec.yaml"
    spec.write_text("dataset: {batch_size: 2}\n")
    used = nvml.folder / "gpu0" / "used_mib"
    user.write_program(
        "dino",
        f"""
        if "batch_size: 1" in open(sys.argv[3]).read():
            sys.exit(step() if open("{used}").read().strip() == "0" else "started too early")
        open("{used}", "w").write("2000")  # a driver that is slow to take it back
        sys.exit("CUDA out of memory")
        """,
    )
    process = user.start("dino", "train", "-e", spec)
    wait_until(lambda: used.read_text() == "2000")
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(2)
    nvml.update(0, used_mib=0)
    assert user.finish(process).returncode == 0


def test_another_process_is_waited_for_before_the_batch_shrinks(on_cards, stranger):
    user, nvml = on_cards(Card(total_mib=8192))
    nvml.hold(0, stranger.pid, mib=7000)
    process = user.start(*user.stage.write_experiment("yolo_v4").words)
    wait_until(lambda: "waiting up to" in notes(user))
    nvml.release(0, stranger.pid)
    assert user.finish(process).returncode == 0
    assert (user.settings("batch"), stranger.poll()) == ([16, 16], None)


def test_the_job_moves_to_a_free_gpu_that_the_user_allowed(on_cards, stranger):
    user, nvml = on_cards(Card(total_mib=8192), Card(), Card())
    nvml.hold(0, stranger.pid, mib=7000)
    assert user.run("--gpu-pool", "0,2", *user.stage.write_experiment("yolo_v4").words).returncode == 0
    assert (user.settings("gpus"), user.settings("batch")) == ([[0], [2]], [16, 16])
    assert user.show()["changes_results"] is False


def test_a_busy_card_is_the_first_to_be_dropped(on_cards, stranger):
    user, nvml = on_cards(*[Card()] * 3, xla_cannot_open=(0,))
    nvml.hold(0, stranger.pid, mib=9000)
    assert user.run(*user.stage.write_experiment("unet", batch=2).words, "--gpus", "3").returncode == 0
    assert user.settings("gpus")[-1] == [1, 2]


@pytest.mark.parametrize(
    "call, code, said",
    [
        ("nvmlInit", DRIVER_NOT_LOADED, "GPUs are not watched"),
        ("nvmlDeviceGetUtilizationRates", NOT_SUPPORTED, "cannot tell GPU utilisation"),
        ("nvmlDeviceGetMemoryInfo", NOT_SUPPORTED, "cannot tell GPU memory"),
    ],
)
def test_a_trouble_with_nvml_is_said_once_and_the_run_goes_on(on_cards, call, code, said):
    user, nvml = on_cards(Card(), max_batch=8)
    nvml.fail(call, code)
    done = user.run(*user.stage.write_experiment("yolo_v4", epochs=1).words)
    assert (done.returncode, remedies(user.show()), done.stderr.count(said)) == (0, [["batch"]], 1)


def test_a_gpu_that_nvml_loses_mid_run_does_not_end_the_job(on_cards):
    user, nvml = on_cards(Card())
    process = user.start(*user.stage.write_experiment("yolo_v4").words)
    wait_until(user.stage.calls)
    nvml.fail(EVERY_CALL, GPU_IS_LOST, gpu=0)
    assert user.finish(process).returncode == 0


def test_advice_on_the_driver_looks_at_the_card(on_cards):
    fermi = Card(name="Quadro 4000", capability="2.0")
    user, _ = on_cards(fermi, nvml_traits={"driver_version": "390.157"}, old_driver=True)
    user.run(*user.stage.write_experiment("yolo_v4_tiny").words)
    run = user.show()
    assert kinds(run) == ["driver"]
    assert (
        "driver 390.157 and a Quadro 4000. That card has no driver past 390" in run["attempts"][0]["advice"]
    )
