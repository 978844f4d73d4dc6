"""`taorun resume`."""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from getpass import getpass

from taorun.cli.common import Parser
from taorun.cli.job import train
from taorun.errors import UsageError
from taorun.masking import PLACEHOLDER, check_value
from taorun.options import Given, resolve_options, split_options
from taorun.record.run import Run
from taorun.record.store import Store, records_home
from taorun.supervisor.leftovers import end_leftovers
from taorun.supervisor.preparing import parse_here
from taorun.supervisor.steering import restore_steering
from taorun.tao.job import load_job
from taorun.tao.secrets import MODEL_KEY


def main(words: Sequence[str], given: Given) -> int:
    more, words = split_options(words)
    parser = Parser("resume")
    parser.add_run()
    arguments, later = parser.parse_known_args(words[:1])
    after, extra = split_options([*later, *words[1:]])
    if extra:
        parser.error(f"unexpected {extra[0]}")
    store = Store()
    run = _resumable(store.find(arguments.run))
    recorded = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in run.state["options"].items()
    }
    options = resolve_options({**given, **more, **after}, os.environ, fallback=recorded)
    argv = _return_to(run)
    job = load_job(parse_here(argv))
    run = _resumable(store.read(run.id))  # a prompt for the key may have waited for hours
    if not options.dry_run and (left := end_leftovers(run)):
        raise UsageError(f"could not end {', '.join(left)}, which run {run.id} left running")
    return train(job, options, run)


def _resumable(run: Run) -> Run:
    if run.outcome in ("running", "succeeded"):
        raise UsageError(f"run {run.id} {'is still running' if run.outcome == 'running' else 'has finished'}")
    return run


def _return_to(run: Run) -> list[str]:
    """Restores the run's folder and environment, and gives its command with the secrets put back."""
    secrets: dict[str, str] = {}

    def unmask(text: str) -> str:
        for name in set(PLACEHOLDER.findall(text)) - set(secrets):
            secrets[name] = _secret(name)
            # A token may have been renewed, but another key would lock the model away.
            if name == MODEL_KEY and check_value(secrets[name], run.id) != run.state["checks"].get(name):
                raise UsageError(
                    f"that is not the key that run {run.id} began with; set KEY or TAORUN_KEY to it"
                )
        return PLACEHOLDER.sub(lambda found: secrets[found[1]], text)

    argv = [unmask(word) for word in run.command]
    env = {name: unmask(value) for name, value in run.state["env"].items()}
    os.environ["TAORUN_HOME"] = str(records_home())  # it may be relative
    try:
        os.chdir(unmask(run.state["cwd"]))
    except OSError as error:
        raise UsageError(
            f"cannot enter {run.state['cwd']}, where run {run.id} began: {error.strerror}"
        ) from None
    restore_steering(env)
    return argv


def _secret(name: str) -> str:
    if value := os.environ.get(f"TAORUN_{name}") or os.environ.get(name):
        return value
    with suppress(EOFError):
        if sys.stdin.isatty() and (value := getpass(f"taorun: the record holds no secrets; type {name}: ")):
            return value
    raise UsageError(f"the record holds no secrets; set {name} or TAORUN_{name} in the environment")
