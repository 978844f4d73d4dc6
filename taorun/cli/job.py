"""`taorun NET ACTION ...`, a script, or any other TAO command."""

import os
from collections.abc import Sequence

from taorun.cli import dry_run
from taorun.cli.common import say
from taorun.config import Given
from taorun.errors import UsageError
from taorun.host.child import become
from taorun.masking import Masker
from taorun.options import OPTIONS
from taorun.report.wording import shell_line
from taorun.runtime.command import read_layers, this_host
from taorun.runtime.host_script import script_argv
from taorun.scripts.channel import Ended, enclosing_script
from taorun.scripts.detach import supervise_detached, supervise_in_child
from taorun.scripts.dispatch import dispatch, new_request
from taorun.scripts.membership import as_part_of
from taorun.scripts.secrets import script_secrets
from taorun.supervisor.once import run_once
from taorun.supervisor.request import RunRequest


def main(words: Sequence[str], given: Given, *, is_complete: bool = False) -> int:
    try:
        return _run(words, given, is_complete=is_complete)
    except UsageError:
        if parent := enclosing_script():  # which may not heed the status
            parent.tell(Ended(os.getpid(), has_failed=True))
        raise


def _run(words: Sequence[str], given: Given, *, is_complete: bool) -> int:
    request = new_request(words, given, is_complete=is_complete)
    if request.runs_script:
        if not given and (parent := enclosing_script()):  # its steps are that script's
            become(script_argv(words), parent.environment())
        return supervise(request)
    if not request.command.is_job:
        return _run_other_command(request, given)
    if misplaced := next((each.spelling for each in OPTIONS if each.spelling in request.command.inner), None):
        if misplaced == "--dry-run":  # the one that must not start a job by mistake
            raise UsageError("--dry-run is taorun's option, so it goes before the network's name")
        say(f"{misplaced} is passed to TAO; to give it to taorun, put it first")
    return supervise(request)


def supervise(request: RunRequest) -> int:
    """Supervises a job or a script, here or in the background, and returns taorun's exit status."""
    if request.options.dry_run:
        print(_describe_script(request) if request.runs_script else dry_run.describe(request))
        return 0
    if request.options.detach:
        for note in supervise_detached(request):
            say(note)
        print(run_id := request.script_id or request.id)
        say(f"detached; see taorun logs -f {run_id}, or taorun cancel {run_id}")
        return 0
    if "JPY_PARENT_PID" in os.environ and not enclosing_script():  # a notebook's `!taorun`
        return supervise_in_child(request)
    return dispatch(request).exit_status or 0


def _describe_script(request: RunRequest) -> str:
    script_argv(request.words)
    line = shell_line(Masker(script_secrets(request)).words(request.words))
    command = read_layers(request.words, this_host())
    text = dry_run.describe(request) if command.trains and command.job.spec else line
    return f"{text}\n\nThis script would run once, with each TAO command in it as a supervised step."


def _run_other_command(request: RunRequest, given: Given) -> int:
    for option in ("detach", "set", "queue"):
        if option in given:
            raise UsageError(
                f"--{option} is for NET ACTION and for scripts; this command runs once, as typed"
            )
    if request.options.dry_run:
        print(shell_line(request.masker.words(request.command.argv)))
        advice = request.command.out_of_reach
        print("\nThis command would run once, unchanged and unrecorded" + (f": {advice}." if advice else "."))
        return 0
    if parent := enclosing_script():
        with as_part_of(parent) as member:
            member.has_started = True
            status = run_once(request)
            member.has_succeeded = status == 0 or not request.command.is_tao_action
        return status
    return run_once(request)
