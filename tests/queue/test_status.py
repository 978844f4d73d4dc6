"""`taorun status`."""

import json
import re
import signal
from datetime import datetime, timedelta, timezone

from taorun.journal.file import timestamp
from taorun.report.status import JobStatus, Score, Status, status_text
from tests.rig.nvml import DRIVER_NOT_LOADED
from tests.sweeps.sweeping import wait_until


def test_each_gpu_its_holder_the_progress_and_the_line(machine):
    with machine.stranger_on(0) as stranger:
        for name in "abc":
            machine.start(name, "--queue")
        machine.nvml.hold(1, machine.pid_of("a"), mib=2048, utilisation=90)
        wait_until(lambda: next(machine.run("a").folder.glob("*/last-step.json"), None))
        status, text = machine.status(), machine.user.run("status").stdout.decode()
    a, b, c = (machine.run(name).id for name in "abc")

    assert [(gpu["runs"], [each["pid"] for each in gpu["others"]]) for gpu in status["gpus"]] == [
        ([], [stranger.pid]),
        ([a], []),
    ]
    [job] = status["running"]
    assert (job["id"], job["gpus"], job["epoch"], job["loss"]) == (a, [1], 1, 0.25)
    assert [job["id"] for job in status["waiting"]] == [b, c]
    assert re.search(rf"GPU 0 .* 8\.8/11 GiB .* pid {stranger.pid} \(\w+ sleep 8\.8 GiB\)\n", text)
    assert re.search(rf"{a}  a  GPU 1  epoch 1/1, loss 0\.25, last step \d+ s ago\n", text)
    assert re.search(rf"{c}  c  since \d\d:\d\d  for 1 free GPU of 0,1 \(2nd in line\)\n", text)


def test_the_score_and_the_expected_end():
    end = datetime.now(timezone.utc) + timedelta(hours=3)
    job = JobStatus(
        id="91bc",
        network="dino",
        action="train",
        metric=Score("val_mAP", 0.38, 0.4),
        last_step=timestamp(end - timedelta(hours=3, minutes=5)),
        expected_end=timestamp(end),
    )
    assert status_text(Status((), (job,), (), ()), width=60).splitlines() == [
        "running",
        "  91bc  dino  val_mAP 0.3800, last step 5 min ago, ends",
        f"              about {end.astimezone():%H:%M}",
    ]


def test_a_machine_without_gpus_or_records(machine):
    machine.nvml.fail("nvmlInit", DRIVER_NOT_LOADED)
    assert machine.user.run("status").stdout.decode() == (
        "The GPUs cannot be seen (Driver Not Loaded).\n\nNo taorun job runs or waits.\n"
    )


def test_watch_follows_a_change_until_ctrl_c(machine):
    watcher = machine.user.start("status", "--watch", "--json")
    machine.adopt(watcher.pid)
    assert json.loads(watcher.stdout.readline())["running"] == []
    machine.start("a")
    wait_until(lambda: json.loads(watcher.stdout.readline())["running"])
    watcher.send_signal(signal.SIGINT)
    assert machine.user.finish(watcher).returncode == 130
