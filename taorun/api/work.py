"""What the Python API has done in another process."""

import os
from collections.abc import Sequence

from taorun.api.results import Event, Run, Sweep
from taorun.errors import UsageError
from taorun.notify import describe
from taorun.options import Given, resolve_options
from taorun.record import run as record
from taorun.record.journal import Journal
from taorun.record.summary import summary
from taorun.supervisor.apart import Tell
from taorun.supervisor.preparing import catalogue_for, parse_here
from taorun.supervisor.start import start_run
from taorun.sweeps.definition import Definition
from taorun.sweeps.start import Placement, run_sweep
from taorun.sweeps.table import as_table
from taorun.tao.assignments import assign
from taorun.tao.job import load_job


def train(argv: Sequence[str], given: Given, run_id: str, tell: Tell) -> None:
    options, command = resolve_options(given, os.environ), parse_here(argv)
    if not command.trains:
        raise UsageError("taorun.run is for training; give NET train ...")
    if options.dry_run or options.detach:
        raise UsageError("taorun.run waits for a real run; dry_run and detach are for the command line")

    def listen(journal: Journal) -> None:
        def pass_on(name: str, run: record.Run) -> None:
            if event := describe(name, run):
                tell(Event(event))
            if name == "run_ended":
                tell(result_of(run, is_recorded=journal.is_on_disk))

        journal.listeners.append(pass_on)

    job = assign(load_job(command), options.set)
    start_run(job, options, catalogue_for(options), run_id=run_id, on_recorded=listen)


def sweep(definition: Definition, given: Given, placement: Placement, tell: Tell) -> None:
    options = resolve_options(given, os.environ)
    standings = run_sweep(definition, options, placement, lambda event: tell(Event(event)))
    tell(Sweep(standings, as_table(standings)))


def result_of(run: record.Run, *, is_recorded: bool = True) -> Run:
    return Run(run.to_json(), summary(run, is_recorded=is_recorded))
