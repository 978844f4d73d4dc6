"""`taorun NET train ...`, and any other TAO command."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing

from taorun.errors import UsageError
from taorun.masking import Masker
from taorun.options import OPTIONS, Given, Options, resolve_options
from taorun.record.run import Run
from taorun.record.summary import explanation
from taorun.record.wording import shell_line
from taorun.supervisor.preparing import catalogue_for, parse_here
from taorun.tao.assignments import assign
from taorun.tao.command import Command
from taorun.tao.job import Job, load_job
from taorun.tao.secrets import job_secrets


def main(words: Sequence[str], given: Given) -> int:
    options = resolve_options(given, os.environ)
    command = parse_here(words)
    if not command.trains:
        if "detach" in given:
            raise UsageError("--detach is for training; any other command runs once, in the foreground")
        if "set" in given:
            raise UsageError("--set is for training; any other command runs as typed")
        return _run_once(command, options)
    if misplaced := next((each.flag for each in OPTIONS if each.flag in command.inner), None):
        if misplaced == "--dry-run":  # the one that must not start a job by mistake
            raise UsageError("--dry-run is taorun's option, so it goes before the network's name")
        print(f"taorun: {misplaced} goes to TAO here; taorun's own options come first", file=sys.stderr)
    return train(load_job(command), options)


def train(job: Job, options: Options, resumed: Run | None = None) -> int:
    catalogue = catalogue_for(options)
    if resumed:  # a value given now adds to those that the run began with
        assignments = (*resumed.state["options"].get("set", ()), *options.set)
        latest = {each.partition("=")[0]: each for each in assignments}
        options = options._replace(set=tuple(map(Masker(job_secrets(job)).restore, latest.values())))
    job = assign(job, options.set)
    if options.dry_run:
        from taorun.cli.dry_run import describe

        print(describe(job, options, catalogue))
        return 0
    from taorun.supervisor.shield import behind_a_shield, under_jupyter
    from taorun.supervisor.start import start_run

    if options.detach:
        from taorun.cli.detach import detach

        return detach(lambda ready: start_run(job, options, catalogue, resumed=resumed, on_recorded=ready))
    if under_jupyter():
        return behind_a_shield(lambda: start_run(job, options, catalogue, resumed=resumed))
    return start_run(job, options, catalogue, resumed=resumed)


def _run_once(command: Command, options: Options) -> int:
    from taorun.attempt.once import run_once
    from taorun.host.child import StartError
    from taorun.host.console import Console
    from taorun.host.signals import Signals

    masker, catalogue = Masker(job_secrets(load_job(command))), catalogue_for(options)
    if options.dry_run:
        print(f"{shell_line(masker.words(command.argv))}\n\nThis is no training, so it runs once, unchanged.")
        return 0
    with Signals() as signals, closing(Console(signals, masker.text)) as console:
        if "train" in " ".join(command.inner).split()[1:] and not command.asks_for_help:
            console.say("cannot find one `NET train` in this command, so it runs once, without remedies")
        try:
            exit_status, diagnosis = run_once(command, catalogue, console)
        except StartError as error:
            raise UsageError(str(error)) from None
        if diagnosis and diagnosis.kind:
            verdict = f"{command.network} failed: {catalogue.kinds[diagnosis.kind].title} ({diagnosis.kind})"
            console.say(
                explanation(
                    verdict,
                    [(each.line, masker.excerpt(each.text)) for each in diagnosis.evidence],
                    diagnosis.advice,
                )
            )
    return exit_status
