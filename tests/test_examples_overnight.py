"""Runs examples/overnight against the stand-in, as systemd, cron and Slurm would."""

import configparser
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rig.terminal import PATIENCE, wait_until
from tests.standin.machine import Machine
from tests.standin.scripts import write_executable
from tests.standin.stage import Stage

EXAMPLES = Path(__file__).parents[1] / "examples" / "overnight"
KEY = "c2VjcmV0LW1vZGVsLWtleQ"
STUCK_IN_EPOCH_2 = Machine(freezes=True, from_epoch=2)


class Account:
    """A home folder laid out as the examples expect, and a bare environment without taorun or `tao`."""

    def __init__(self, stage):
        self.stage, self.home = stage, stage.home
        self.env = {"HOME": str(self.home), "PATH": str(stage.layout.tools)}
        stage.write_experiment("ssd", tfrecords=False)
        self.taorun = self.home / ".local/bin/taorun"
        write_executable(self.taorun, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m taorun "$@"\n')
        (self.home / "venvs/tao").mkdir(parents=True)
        (self.home / "venvs/tao/bin").symlink_to(stage.bin)
        (self.home / ".config/taorun").mkdir(parents=True)
        (self.home / ".config/taorun/secrets.env").write_text(f"KEY='{KEY}'\nTAORUN_RETRY_DELAY=0\n")
        self.started = []

    def start(self, words, **variables):
        process = subprocess.Popen(
            words, env=self.env | variables, cwd=self.home, stdin=subprocess.DEVNULL, start_new_session=True
        )
        self.started.append(process)
        return process

    def wait_for_a_checkpoint(self):
        """The first epoch's is whole once the second has begun."""
        wait_until(lambda: any(b"Epoch 2/" in log.read_bytes() for log in self.home.rglob("output.log")))

    def only_run(self):
        (run,) = json.loads(subprocess.check_output([self.taorun, "runs", "--json"], env=self.env))
        return run


@pytest.fixture
def account(tmp_path):
    with Stage(tmp_path / "stage", Machine(max_batch=8)) as stage:
        account = Account(stage)
        yield account
        for process in account.started:
            process.terminate()
            process.wait(PATIENCE)


def service(account):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(unit_text(account).replace("\\\n", " "))
    return unit["Service"]


def unit_text(account):
    return (EXAMPLES / "taorun-train.service").read_text().replace("%h", str(account.home))


def start_service(account):
    unit = service(account)
    assignments = shlex.split(f"{unit['Environment']} {Path(unit['EnvironmentFile']).read_text()}")
    env = dict(each.split("=", 1) for each in assignments)
    # The system's folders may hold a real `docker`.
    own = [folder for folder in env["PATH"].split(":") if folder.startswith(str(account.home))]
    env["PATH"] = ":".join([*own, account.env["PATH"]])
    words = [
        re.sub(r"\$\{(\w+)\}", lambda name: env[name[1]], each) for each in shlex.split(unit["ExecStart"])
    ]
    return account.start(words, **env)


def start_batch(account, restarts=0):
    write_executable(account.stage.bin / "scontrol", '#!/bin/sh\necho "$@" >>"$HOME/scontrol.log"\n')
    slurm = {"SLURM_JOB_ID": "4711"} | ({"SLURM_RESTART_COUNT": str(restarts)} if restarts else {})
    return account.start(["bash", EXAMPLES / "train.sbatch"], **slurm)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="no systemd-analyze")
def test_systemd_accepts_the_unit(account, tmp_path):
    unit = tmp_path / "taorun-train.service"
    unit.write_text(unit_text(account))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr  # a misspelled key is only a remark


def test_the_service_trains(account):
    assert start_service(account).wait(PATIENCE) == 0
    assert (account.only_run()["name"], len(account.only_run()["attempts"])) == ("ssd-night", 2)
    assert KEY in account.stage.calls()[-1].argv


def test_stopping_the_service_stops_the_container(account):
    account.stage.set_machine(STUCK_IN_EPOCH_2)
    process, unit = start_service(account), service(account)
    account.wait_for_a_checkpoint()

    assert unit["KillMode"] == "mixed"  # SIGTERM to the main process alone
    process.terminate()
    assert process.wait(PATIENCE) == int(unit["SuccessExitStatus"])
    assert account.stage.running_containers() == []
    assert account.only_run()["outcome"] == "cancelled"


def test_the_cron_line_trains_and_mails_only_the_account(account, capfd):
    (line,) = [each for each in (EXAMPLES / "crontab").read_text().splitlines() if not each.startswith("#")]
    command = re.split(r"(?<!\\)%", line.split(maxsplit=5)[5])[0].replace(r"\%", "%")
    assert len(command) < 1000  # cron's limit

    assert account.start(["sh", "-c", command]).wait(PATIENCE) == 0
    run, mail = account.only_run(), capfd.readouterr()
    assert re.fullmatch(r"ssd-\d{4}-\d\d-\d\d", run["name"])
    assert run["results_dir"].endswith(run["name"].replace("ssd", "results"))
    assert KEY in account.stage.calls()[-1].argv
    assert mail.out == ""
    assert "16 -> 8" in mail.err


def test_slurm_requeues_before_the_limit_and_resumes(account):
    account.stage.set_machine(STUCK_IN_EPOCH_2)
    batch = start_batch(account)
    account.wait_for_a_checkpoint()

    asked = re.search(r"^#SBATCH --signal=B:(\w+)@", (EXAMPLES / "train.sbatch").read_text(), re.MULTILINE)
    batch.send_signal(signal.Signals[f"SIG{asked[1]}"])
    assert batch.wait(PATIENCE) == 143
    assert account.stage.running_containers() == []
    assert (account.home / "scontrol.log").read_text() == "requeue 4711\n"

    account.stage.set_machine(Machine())
    assert start_batch(account, restarts=1).wait(PATIENCE) == 0
    assert account.only_run()["outcome"] == "succeeded"
    assert account.stage.calls()[-1].first_epoch == 2
    assert KEY in account.stage.calls()[-1].argv
    assert (account.home / "scontrol.log").read_text() == "requeue 4711\n"


def test_scancel_ends_the_job_for_good(account):
    account.stage.set_machine(STUCK_IN_EPOCH_2)
    batch = start_batch(account)
    account.wait_for_a_checkpoint()

    batch.terminate()
    assert batch.wait(PATIENCE) == 143
    assert account.stage.running_containers() == []
    assert not (account.home / "scontrol.log").exists()


def test_slurm_gets_a_failures_status_also_when_requeued_before_it_began(account):
    account.stage.set_machine(Machine(old_driver=True))
    assert start_batch(account, restarts=1).wait(PATIENCE) == 1
    assert account.only_run()["name"] == "slurm-4711"
    assert not (account.home / "scontrol.log").exists()
