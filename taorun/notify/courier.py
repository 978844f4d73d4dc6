"""Delivers one event, read from standard input. Says on standard output what went wrong."""

import json
import os
import signal
import subprocess
import sys
from typing import Any

_TIMEOUT = 120


def deliver(order: dict[str, Any]) -> str | None:
    event = order["event"]
    if "command" in order:
        # The command is the user's own text; the event is only ever its input.
        done = subprocess.run(
            order["command"], shell=True, input=json.dumps(event) + "\n", text=True, stdout=subprocess.DEVNULL
        )
        return f"the --on-event command exited {done.returncode}" if done.returncode else None
    import apprise

    scheme, messenger = order["url"].partition("://")[0], apprise.Apprise()
    if not messenger.add(order["url"]):
        return f"apprise does not understand the {scheme}:// URL given to --notify"
    mood = {"retry": apprise.NotifyType.WARNING, "success": apprise.NotifyType.SUCCESS}
    sent = messenger.notify(
        title=event["title"],
        body=event["text"],
        notify_type=mood.get(event["event"], apprise.NotifyType.FAILURE),
        body_format=apprise.NotifyFormat.TEXT,  # so that log lines are escaped for services that take HTML
    )
    return None if sent else f"a {scheme}:// notification was not delivered"


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, lambda *_: os.killpg(0, signal.SIGKILL))
    signal.alarm(_TIMEOUT)
    if trouble := deliver(json.load(sys.stdin)):
        print(trouble)
        sys.exit(1)
