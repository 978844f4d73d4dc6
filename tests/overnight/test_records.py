"""The records folder: private, bounded, shared by supervisors, and never in the job's way."""

import os
import resource
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest

from taorun.journal.log import CAP, HEAD, TAIL
from tests.overnight.desk import ENDLESS, finished
from tests.rig.terminal import wait_until
from tests.standin.machine import Machine


def test_records_are_their_owners_alone_whatever_the_umask(desk_with):
    desk = desk_with("launcher", Machine(max_batch=8))
    assert desk.taorun(*desk.job(), umask=0).returncode == 0
    modes = {
        path.name: stat.S_IMODE(path.stat().st_mode) for path in [desk.records, *desk.records.rglob("*")]
    }
    assert {"journal.jsonl", "output.log", "ssd_train.txt", "mounts.json"} <= modes.keys()
    assert set(modes.values()) == {0o600, 0o700}


def test_records_that_cannot_be_made_end_neither_the_job_nor_its_remedies(desk_with):
    desk = desk_with("launcher", Machine(max_batch=8))
    desk.records.write_text("a file in the folder's place")
    ran = desk.taorun(*desk.job())
    assert ran.returncode == 0 and "finished on attempt 2" in ran.stderr
    assert (
        ran.stderr.count("cannot write the record") == 1 and "taorun show " not in ran.stderr.split("\n")[-2]
    )

    refused = desk.taorun("--detach", *desk.job())
    assert refused.returncode == 2 and "--detach needs a record" in refused.stderr
    assert len(desk.stage.calls()) == 2


def start_with_little_room(desk, words, room):
    """No file of taorun's may grow past `room`. Python would cut its bytecode short too, and keep that."""
    desk.before_training("ulimit -S -f unlimited")
    limits = (room, resource.RLIM_INFINITY)
    return desk.start(
        *words,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limits),
        env={"PYTHONDONTWRITEBYTECODE": "1"},
    )


@pytest.mark.parametrize("room, listed", [(200, []), (2000, ["lost"])], ids=["at once", "part-way"])
def test_a_disk_that_fills_up_does_not_end_the_job(desk_with, room, listed):
    desk = desk_with("container")
    ran = finished(start_with_little_room(desk, desk.job(), room))
    assert ran.returncode == 0 and "cannot write the record" in ran.stderr
    assert [run["outcome"] for run in desk.runs()] == listed
    assert len(desk.journals()) == len(listed)


def test_the_journal_catches_up_when_there_is_room_again(desk_with):
    desk = desk_with("container")
    words, gate = desk.job(), desk.gate()
    taorun = start_with_little_room(desk, words, 200)
    assert b"at the gate" in taorun.stdout.readline()
    resource.prlimit(taorun.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    gate.touch()
    assert "cannot write the record" in finished(taorun).stderr
    assert desk.show()["outcome"] == "succeeded"


def test_a_log_over_the_cap_keeps_its_head_and_tail(desk_with):
    desk = desk_with("container")
    words = desk.job()
    desk.before_training(f"echo first words; yes {'x' * 999} | head -c {CAP + (1 << 20)}")
    assert desk.taorun(*words, stdout=subprocess.DEVNULL).returncode == 0
    path = Path(desk.show()["attempts"][0]["log"])
    log = path.read_bytes()
    path.unlink()  # pytest keeps its folders
    assert HEAD + TAIL < len(log) < CAP
    assert log.startswith(b"first words\n") and b"Execution status: PASS" in log[-1000:]
    assert b"bytes of output are left out here" in log[HEAD : HEAD + 100]


def test_prune_clears_old_records_but_no_result_and_no_live_run(desk_with):
    desk = desk_with("container")
    for name, network in (("old", "ssd"), ("recent", "dssd")):
        desk.taorun("--name", name, *desk.job(network))
    desk.stage.set_machine(ENDLESS)
    desk.start("--name", "quiet", *desk.job("retinanet"))
    wait_until(lambda: len(desk.stage.calls()) == 3)
    long_ago = time.time() - 31 * 86400
    for journal in desk.journals():
        if '"recent"' not in journal.read_text():
            os.utime(journal, (long_ago, long_ago))
    results = set(desk.stage.workspace.rglob("*"))

    assert "removed 1 of 3" in desk.taorun("runs", "--prune").stderr
    assert [run["name"] for run in desk.runs()] == ["quiet", "recent"]
    assert results <= set(desk.stage.workspace.rglob("*"))


def test_two_supervisors_leave_each_other_alone_and_a_third_is_kept_off_a_results_folder(desk_with):
    desk = desk_with("launcher", Machine(max_batch=8, seconds_per_step=3600, images=16))
    first = desk.start("--name", "first", *desk.job("ssd"))
    second = desk.start("--name", "second", *desk.job("dssd"))
    wait_until(lambda: [call.settings.batch for call in desk.stage.calls()].count(8) == 2)

    same_folder = [*desk.experiment.words[:-1], f"{desk.experiment.results}/"]
    refused = desk.taorun(*same_folder)
    assert refused.returncode == 2 and f"run {desk.show('second')['id']} is still writing" in refused.stderr

    desk.taorun("cancel", "first")
    assert finished(first).returncode == 143 and second.poll() is None
    assert {run["name"]: run["outcome"] for run in desk.runs()} == {"first": "cancelled", "second": "running"}
    assert desk.stage.running_containers() == [desk.show("second")["attempts"][1]["container"]]
    assert [path.name for path in desk.tmp.glob("*/spec/*")] == ["dssd_train.txt"]


def test_a_claim_that_a_power_cut_has_zeroed_keeps_no_run_out(desk_with):
    desk = desk_with("container", Machine())
    words = desk.job(epochs=1)
    desk.taorun(*words)
    [claim] = (desk.records / "claims").iterdir()
    claim.write_bytes(bytes(64))
    shutil.rmtree(desk.results)
    assert desk.taorun(*words).returncode == 0
