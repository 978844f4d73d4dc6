"""The warnings before every job, and NVIDIA's tutorials under every check."""

import shlex
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from taorun.doctor.checks import check_everything, quick_findings
from taorun.doctor.inputs import inputs_of
from taorun.host.gpus import Gpu
from taorun.supervisor.start_checks import lines_for
from taorun.tao.site import Site
from tests.jobs import command_of
from tests.shared_data import DATA, needs_shared, rows
from tests.standin.networks import NETWORKS
from tests.standin.stage import Stage

IDLE = Gpu(0, "GPU-0", "GeForce RTX 2080 Ti", (7, 5), total_mib=11264, used_mib=900)


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path / "stage") as stage:
        yield stage


def command_on(stage, words):
    return command_of(shlex.join(words), Site(stage.env, str(stage.home)))


def warnings(stage, words, gpus=(IDLE,)):
    with mock.patch.object(subprocess, "Popen") as popen:
        command = command_on(stage, words)
        lines = lines_for(quick_findings(command, command.job, gpus, "535.104.05"))
    popen.assert_not_called()
    return lines


@pytest.mark.parametrize("network", NETWORKS)
def test_quiet_for_a_healthy_job(stage, network):
    words = stage.write_experiment(network).words
    assert warnings(stage, words) == warnings(stage, words, gpus=None) == []


def test_leaves_an_unreadable_spec_or_mounts_file_to_the_supervisor(stage):
    assert warnings(stage, ["ssd", "train", "-e", f"{stage.job_workspace}/gone.txt"]) == []
    stage.mounts_file.write_text("{")
    assert warnings(stage, stage.write_experiment("ssd").words) == []


def test_a_line_for_each_trouble(stage):
    words = [*stage.write_experiment("ssd").words, "--gpus", "2", "-r", "/out"]
    shutil.rmtree(stage.workspace / "data/tfrecords")
    crowded = Gpu(0, total_mib=11264, used_mib=9216, holders={4242: 9216})

    gpus, records, results, memory = warnings(stage, words, [crowded])
    assert "needs GPU 1" in gpus
    assert "kitti_train*" in records
    assert "vanish with the container; mount its folder" in results
    assert "2.0 GiB of 11.0 GiB free (in use by process 4242)" in memory


def test_many_troubles_are_cut_short(stage):
    overrides = [f"+data{number}={stage.job_workspace}/gone{number}" for number in range(9)]
    assert warnings(stage, ["dino", "train", *overrides])[8:] == [
        "there are more findings; taorun doctor lists them all"
    ]


def test_a_full_disk(stage):
    words = stage.write_experiment("ssd").words
    with mock.patch.object(shutil, "disk_usage", return_value=mock.Mock(total=1 << 40, free=3 << 20)):
        assert [line.partition(" in ")[0] for line in warnings(stage, words)] == [
            "only 3 MiB free for results"
        ]


def test_a_check_that_fails_does_not_keep_the_job_from_starting(stage):
    words = stage.write_experiment("ssd").words
    with mock.patch.object(shutil, "disk_usage", side_effect=OSError("stale file handle")):
        assert warnings(stage, words) == []


@needs_shared
def test_tutorials(patient, monkeypatch):
    """Each is examined without its data, and is quiet once what it reads is there."""
    stage = patient.stage
    for program in ("tao", "docker"):  # asking them for each command would take most of the time
        patient.replace(program, "exit 0")
    monkeypatch.setattr("os.environ", patient.env)
    tutorials = rows("tutorials/commands.jsonl")
    assert tutorials
    with patient.nvml.in_this_process():
        for number, tutorial in enumerate(tutorials):
            root = stage.workspace / str(number)
            root.mkdir()
            stage.set_mounts({root: "/"})
            spec = root / tutorial["spec_in_container"].lstrip("/")
            spec.parent.mkdir(parents=True)
            shutil.copy(DATA / "tutorials" / tutorial["spec"], spec)
            words = shlex.split(tutorial["command"])
            command = command_on(stage, words)
            inputs = [each.path for each in inputs_of(command.job)]

            found = {(each.check, each.status) for each in check_everything(command, command.job)}
            assert ("spec", "ok") in found, tutorial
            assert (("paths", "error") in found) == bool(inputs), tutorial
            assert command.job.results not in inputs, tutorial

            for path in inputs:
                Path(root, path.lstrip("/").replace("*", "0")).mkdir(parents=True, exist_ok=True)
            assert warnings(stage, words, [Gpu(index) for index in range(8)]) == [], tutorial
