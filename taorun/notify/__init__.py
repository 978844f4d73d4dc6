"""Tells of retries and of the end. Each message goes by a process of its own, so none can hold up the job."""

import importlib.util
import json
import subprocess
from typing import IO, Any

from taorun.errors import UsageError
from taorun.host.console import Console
from taorun.host.memory_file import memory_file
from taorun.host.own_python import own_python
from taorun.options import Options
from taorun.record.run import Run
from taorun.record.summary import retry_notice, summary

# systemd and Slurm end whatever outlives taorun, so the last message gets a moment. It may take longer.
_TIME_FOR_LAST_MESSAGES = 5.0


class Notifier:
    def __init__(self, options: Options) -> None:
        self._targets: list[dict[str, str]] = [{"url": url} for url in options.notify]
        self._targets += [{"command": options.on_event}] if options.on_event else []
        self._couriers: list[tuple[subprocess.Popen[bytes], IO[bytes]]] = []
        self._troubles: list[str] = []
        if options.notify and importlib.util.find_spec("apprise") is None:
            raise UsageError(
                '--notify needs apprise; install taorun with its extra, as in pip install ".[notify]"'
            )

    def hear(self, name: str, run: Run) -> None:
        """Listens to the journal, whose events are already masked."""
        for target in self._targets:
            try:
                if event := describe(name, run):
                    self._send({**target, "event": event})
            except Exception as error:  # whatever fails here, the run goes on
                self._troubles.append(f"cannot start a notifier: {getattr(error, 'strerror', None) or error}")

    def finish(self, console: Console) -> None:
        console.linger(
            _TIME_FOR_LAST_MESSAGES, lambda: all(each.poll() is not None for each, _ in self._couriers)
        )
        for courier, answer in self._couriers:
            if courier.poll():
                answer.seek(0)
                self._troubles.append(answer.read(500).decode(errors="replace").strip())
            answer.close()
        for trouble in dict.fromkeys(self._troubles):
            console.say(trouble)

    def _send(self, order: dict[str, Any]) -> None:
        answer = memory_file()
        with memory_file() as file:
            file.write(json.dumps(order).encode())
            file.seek(0)
            command = own_python("taorun.notify.courier")
            courier = subprocess.Popen(
                command, stdin=file, stdout=answer, stderr=subprocess.DEVNULL, start_new_session=True
            )
        self._couriers.append((courier, answer))


def describe(name: str, run: Run) -> dict[str, Any] | None:
    """The event for a retry, a success or a stop; None for the rest."""
    if name == "attempt_started" and len(run.attempts) > 1:
        event, news, text = "retry", "retries", retry_notice(*run.attempts[-2:])
        changes = run.attempts[-1].changes
    elif name == "run_ended":
        event = "success" if run.outcome == "succeeded" else "stop"
        news, text = run.outcome.replace("_", " "), summary(run)
        changes = [change for attempt in run.attempts for change in attempt.changes]
    else:
        return None
    failed = next((each for each in reversed(run.attempts) if each.kind), None)
    return {
        "event": event,
        "title": f"taorun: {run.name or run.network} {news}",
        "text": text,
        "kind": failed and failed.kind,
        "cause": failed and failed.cause,
        "changes": changes,
        "run": run.to_json(),
    }
