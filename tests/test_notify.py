"""`--notify` through the real apprise to a server on loopback, and `--on-event`."""

import json
import os
import queue
import shlex
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from tests.rig.terminal import PATIENCE, wait_until
from tests.standin.machine import Machine
from tests.standin.stage import Stage

KEY = "c2VjcmV0LW1vZGVsLWtleQ"
TOKEN = "T0KEN-of-the-webhook"


class Inbox(ThreadingHTTPServer):
    """A webhook. It answers with `status`, and only while `is_open` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/{TOKEN}?rto={PATIENCE * 4}"
        self.status = 200
        self.is_open = threading.Event()
        self.is_open.set()
        self.arrivals = queue.Queue()

    def take(self, count):
        """By type, since each message goes its own way and may overtake another."""
        messages = [self.arrivals.get(timeout=PATIENCE) for _ in range(count)]
        return {message["type"]: message for message in messages}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.arrivals.put({**message, "path": self.path})
        self.server.is_open.wait()
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


class Night:
    """One ssd job at batch 16, on a machine with these traits."""

    def __init__(self, stage):
        self.stage, self.folder = stage, stage.home
        self.records = stage.folder / "records"
        self.words = [*stage.write_experiment("ssd", tfrecords=False).words, "-k", KEY]

    def run(self, *options, **variables):
        return subprocess.run(
            [sys.executable, "-m", "taorun", "--retry-delay", "0", *options, *self.words],
            env=self.stage.env | {"TAORUN_HOME": str(self.records), "TAORUN_SKIP_CHECKS": "1"} | variables,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE * 3,  # short of the notifiers' own patience
        )

    def events(self, count):
        """What KEEP_EVENT has kept, by the event's name."""
        wait_until(lambda: len(list(self.folder.glob("*.event"))) >= count)
        events = [json.loads(path.read_text()) for path in self.folder.glob("*.event")]
        assert len(events) == count
        return {each["event"]: each for each in events}

    def recorded(self):
        return "".join(path.read_text() for path in self.records.rglob("*") if path.is_file())


KEEP_EVENT = "cat >$$.part && mv $$.part $$.event"


@pytest.fixture
def night_with(tmp_path):
    with ExitStack() as stages:
        yield lambda **traits: Night(stages.enter_context(Stage(tmp_path / "stage", Machine(**traits))))


@pytest.fixture
def inbox():
    with Inbox() as inbox:
        threading.Thread(target=inbox.serve_forever, args=(0.05,), daemon=True).start()
        yield inbox
        inbox.is_open.set()
        inbox.shutdown()


def test_a_retry_and_the_success_are_told_with_cause_and_change(night_with, inbox):
    night = night_with(max_batch=8)
    assert night.run("--name", "cars", "--notify", inbox.url, "--on-event", KEEP_EVENT).returncode == 0

    messages, events = inbox.take(2), night.events(2)
    assert messages["warning"]["title"] == "taorun: cars retries"
    assert messages["success"]["title"] == "taorun: cars succeeded"
    for message in messages.values():
        assert "ran out of memory" in message["message"]
        assert "batch_size_per_gpu 16 -> 8" in message["message"]
    assert events.keys() == {"retry", "success"}
    for event in events.values():
        assert event["kind"] == "gpu_oom"
        assert "memory" in event["cause"]
        assert [(each["remedy"], each["old"], each["new"]) for each in event["changes"]] == [("batch", 16, 8)]
    assert events["success"]["run"]["outcome"] == "succeeded"


@pytest.mark.parametrize(
    "traits, options, status, kind",
    [({"old_driver": True}, [], 1, "driver"), ({"max_batch": 8}, ["--max-attempts", "1"], 3, "gpu_oom")],
    ids=["stopped", "gave up"],
)
def test_a_stop_is_told_with_its_cause(night_with, inbox, traits, options, status, kind):
    night = night_with(**traits)
    assert night.run(*options, TAORUN_NOTIFY=inbox.url, TAORUN_ON_EVENT=KEEP_EVENT).returncode == status

    assert f"({kind})" in inbox.take(1)["failure"]["message"]
    event = night.events(1)["stop"]
    assert (event["kind"], event["run"]["exit_status"]) == (kind, status)


def with_python_that(night, startup):
    (night.folder / "site").mkdir()
    (night.folder / "site" / "sitecustomize.py").write_text(startup)
    return {"PYTHONPATH": str(night.folder / "site")}


def test_a_python_without_memory_files_notifies_too(night_with):
    night = night_with()
    variables = with_python_that(night, "import os; vars(os).pop('memfd_create', None)")
    assert night.run("--on-event", KEEP_EVENT, **variables).returncode == 0
    assert list(night.events(1)) == ["success"]


def test_a_fault_in_sending_does_not_end_the_run(night_with):
    night = night_with(max_batch=8)
    variables = with_python_that(night, "import os; os.memfd_create = lambda _: 1 / 0")
    done = night.run("--on-event", KEEP_EVENT, TAORUN_SKIP_CHECKS="0", **variables)  # they need a worker too
    assert done.returncode == 0
    assert "cannot start a notifier: division by zero" in done.stderr
    assert "--strict cannot run the checks: division by zero" in night.run("--strict", **variables).stderr


def test_an_events_text_reaches_no_shell(night_with):
    night = night_with()
    name = """$(touch ran) `touch ran` '; touch ran; ' "; touch ran; " {} %s"""
    assert night.run("--name", name, "--on-event", KEEP_EVENT).returncode == 0
    assert name in night.events(1)["success"]["title"]
    assert not (night.folder / "ran").exists()


def test_notifiers_that_hang_hold_up_nothing(night_with, inbox):
    """Neither is let go until taorun has retried, finished and exited; both then still deliver."""
    night = night_with(max_batch=8)
    gate = night.folder / "gate"
    gate.touch()
    inbox.is_open.clear()
    command = f"while [ -e {shlex.quote(os.fspath(gate))} ]; do sleep 0.05; done; {KEEP_EVENT}"
    try:
        assert night.run("--notify", inbox.url, "--on-event", command).returncode == 0
        assert len(night.stage.calls()) == 2
        assert night.events(0) == {}
    finally:
        gate.unlink()
    assert inbox.take(2).keys() == {"warning", "success"}
    assert night.events(2).keys() == {"retry", "success"}


def test_broken_notifiers_are_reported_and_fail_nothing(night_with, inbox):
    night = night_with(max_batch=8)
    inbox.status = 500
    done = night.run("--notify", inbox.url, "--on-event", "exit 7")

    assert done.returncode == 0
    assert "a json:// notification was not delivered" in done.stderr
    assert "the --on-event command exited 7" in done.stderr
    assert TOKEN not in done.stderr + done.stdout + night.recorded()


def test_a_notification_that_fails_after_a_detached_run_has_ended_is_on_record(night_with, inbox):
    night = night_with()
    inbox.status = 500
    inbox.is_open.clear()
    assert night.run("--detach", "--notify", inbox.url).returncode == 0
    inbox.take(1)
    supervisor = json.loads(next(night.records.rglob("journal.jsonl")).read_text().splitlines()[0])["state"]
    wait_until(lambda: not is_alive(supervisor["pid"]))
    inbox.is_open.set()
    wait_until(lambda: "not delivered" in night.recorded())

    night.words = ["show", "--json"]
    run = json.loads(night.run().stdout)
    assert (run["outcome"], run["notes"][-1]) == ("succeeded", "a json:// notification was not delivered")


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_neither_token_nor_key_is_kept_or_sent(night_with, inbox):
    night = night_with(max_batch=8)
    done = night.run("--notify", inbox.url, "--on-event", f"{KEEP_EVENT} # {TOKEN}")

    messages = inbox.take(2).values()
    assert {message.pop("path") for message in messages} == {f"/{TOKEN}"}
    assert KEY in night.stage.calls()[-1].argv
    assert "<KEY>" in night.recorded()
    for text in (night.recorded(), str(list(messages)), str(night.events(2)), done.stderr):
        assert KEY not in text
        assert TOKEN not in text


@pytest.mark.parametrize("setting", ["notify", "on_event", "on-event"])
def test_a_cloned_config_cannot_set_a_notifier(night_with, inbox, setting):
    night = night_with()
    value = inbox.url if setting == "notify" else KEEP_EVENT
    (night.folder / "taorun.toml").write_text(f"{setting} = {json.dumps(value)}\n")

    done = night.run()
    assert done.returncode == 2
    assert f"cannot set {setting}" in done.stderr
    assert TOKEN not in done.stderr
    assert (night.stage.calls(), night.events(0), inbox.arrivals.qsize()) == ([], {}, 0)

    assert night.run("--config", "taorun.toml").returncode == 0
    assert "success" in (inbox.take(1) if setting == "notify" else night.events(1))
