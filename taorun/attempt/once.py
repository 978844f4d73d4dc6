"""Any other TAO command: run once as typed, with a truthful exit status."""

from taorun.attempt.output import Output
from taorun.attempt.running import Launch, RunningJob, id_file_for
from taorun.diagnose import Catalogue, Diagnosis
from taorun.host.console import Console
from taorun.host.processes import new_marker
from taorun.host.scratch import scratch_folder
from taorun.tao.command import Command
from taorun.tao.invocation import Invocation, wrap
from taorun.tao.layers import Extras


def run_once(command: Command, catalogue: Catalogue, console: Console) -> tuple[int, Diagnosis | None]:
    """The exit status, and the diagnosis of a failure."""
    output = Output(catalogue, log=lambda _: None, note=console.say)
    with scratch_folder() as scratch:
        extras = Extras(id_file=id_file_for(command, scratch))
        launch = Launch(command, Invocation(*wrap(command, command.inner, extras)), scratch, new_marker())
        with RunningJob(launch, console, output.add) as running:
            output.start_scanning()
            while not running.has_exited() and not console.signals.cancelled_by:
                running.relay.run(0.25)
                running.hasten_stop()
            if not running.has_exited():
                running.interrupt()
            exit_status = running.exit_status()
    for leftover in running.leftovers:
        console.say(f"{leftover} may still be running")
    if console.signals.cancelled_by:
        return 128 + console.signals.cancelled_by, None
    # What a shell or a list of jobs prints is no evidence of a failure.
    if exit_status is not None and not command.is_tao_action:
        return exit_status, None
    output.finish()
    diagnosis = output.diagnose(exit_status)
    if diagnosis.outcome == "succeeded" or (diagnosis.outcome == "unknown" and command.asks_for_help):
        return 0, None
    return exit_status or 1, diagnosis if diagnosis.outcome == "failed" else output.diagnose(1)
