"""The real pynvml binding reads the test build of NVML, and the stand-in shows up in it."""

import os
import subprocess
import sys

import pynvml
import pytest

from tests.rig.nvml import DRIVER_NOT_LOADED, EVERY_CALL, GPU_IS_LOST, NOT_SUPPORTED, Card, Nvml
from tests.rig.terminal import run, start, wait_until
from tests.standin.machine import Machine
from tests.standin.stage import Stage


@pytest.fixture
def nvml(tmp_path):
    nvml = Nvml(tmp_path / "nvml", [Card(total_mib=8192), Card("Old", used_mib=100, capability="2.0")])
    with nvml.in_this_process():
        pynvml.nvmlInit()
        yield nvml
        pynvml.nvmlShutdown()


def holders(gpu):
    processes = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(gpu))
    return {process.pid: process.usedGpuMemory >> 20 for process in processes}


def test_a_new_process_finds_the_library(nvml):
    code = "import pynvml as n; n.nvmlInit(); print(n.nvmlDeviceGetCount(), n.nvmlSystemGetDriverVersion())"
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | nvml.env) == b"2 535.104.05\n"
    )


def test_changes_show_at_the_next_call(nvml):
    card = pynvml.nvmlDeviceGetHandleByIndex(1)
    assert pynvml.nvmlDeviceGetName(card) == "Old"
    assert pynvml.nvmlDeviceGetCudaComputeCapability(card) == (2, 0)
    assert pynvml.nvmlDeviceGetIndex(pynvml.nvmlDeviceGetHandleByUUID(pynvml.nvmlDeviceGetUUID(card))) == 1
    nvml.hold(1, os.getpid(), mib=900, utilisation=40)
    assert pynvml.nvmlDeviceGetMemoryInfo(card).used == 1000 << 20
    assert pynvml.nvmlDeviceGetMemoryInfo(card, pynvml.nvmlMemory_v2).free == 10264 << 20
    assert pynvml.nvmlDeviceGetUtilizationRates(card).gpu == 40
    assert (holders(0), holders(1)) == ({}, {os.getpid(): 900})


def test_calls_fail_as_chosen(nvml):
    first, second = map(pynvml.nvmlDeviceGetHandleByIndex, (0, 1))
    nvml.fail("nvmlDeviceGetComputeRunningProcesses", NOT_SUPPORTED)
    nvml.fail(EVERY_CALL, GPU_IS_LOST, gpu=1)
    nvml.fail("nvmlInit", DRIVER_NOT_LOADED)
    with pytest.raises(pynvml.NVMLError_NotSupported):
        holders(0)
    with pytest.raises(pynvml.NVMLError_GpuIsLost):
        pynvml.nvmlDeviceGetMemoryInfo(second)
    with pytest.raises(pynvml.NVMLError_DriverNotLoaded):
        pynvml.nvmlInit()
    assert pynvml.nvmlDeviceGetMemoryInfo(first).total == 8192 << 20
    nvml.recover()
    assert holders(1) == {}


def test_a_job_needs_room_and_holds_it_while_it_lives(nvml, tmp_path):
    machine = Machine(cards_folder=str(nvml.folder), seconds_per_step=60)
    with Stage(tmp_path / "stage", machine, "container") as stage:
        words = stage.write_experiment("ssd", batch=16).words
        nvml.hold(0, os.getpid(), mib=6000)
        assert "Ran out of GPU memory" in run(stage, words).output
        nvml.release(0, os.getpid())
        child = start(stage, words)
        child.expect("Epoch 1/3")
        assert holders(0) == {stage.calls()[-1].worker_pid: 512 + 16 * 256}
    wait_until(lambda: not holders(0))
