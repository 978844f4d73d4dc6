"""From a sweep's definition to its standings."""

import importlib.util
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from taorun.errors import UsageError
from taorun.host.console import Console
from taorun.host.signals import Signals
from taorun.notify import Notifier
from taorun.options import Options
from taorun.supervisor.preparing import catalogue_for, parse_here
from taorun.supervisor.start import masker_for
from taorun.sweeps.conductor import Conductor, Event
from taorun.sweeps.definition import Definition
from taorun.sweeps.design import Design, design_sweep, fingerprint
from taorun.sweeps.grid import Grid
from taorun.sweeps.ledger import Ledger, Trial, sweep_id_of
from taorun.sweeps.local import LocalPool
from taorun.sweeps.metric import names_reported
from taorun.sweeps.progress import Progress, counted_trials
from taorun.sweeps.roles import Pool, Source
from taorun.sweeps.standings import FINISHED, standings
from taorun.sweeps.trial import Order
from taorun.tao.assignments import assign
from taorun.tao.job import load_job


@dataclass(frozen=True)
class Placement:
    slurm: bool = False
    per_gpu: int = 1


def run_sweep(
    definition: Definition,
    options: Options,
    placement: Placement,
    on_event: Callable[[Event], None] = lambda _: None,
) -> dict[str, Any]:
    """Raises UsageError only before a trial has started. `options` are for each trial."""
    _check_means(definition, options, placement)
    job = assign(load_job(parse_here(definition.command)), options.set)
    design, masker = design_sweep(definition, job), masker_for(job, options)
    name = options.name or definition.name
    order = Order(name, definition.command, options._replace(reuse=definition.reuse), fingerprint(job))
    ledger = Ledger(sweep_id_of(definition.file or masker.words([name, *definition.command])), masker)
    if options.dry_run:
        _enrol(ledger, design, order)
        return {**standings(ledger), "outcome": "pending"}
    with Signals() as signals, closing(Console(signals, masker.text)) as console, ledger.writing():
        pool = _pool(design, order, ledger, console, placement)
        if ledger.heading.get("base", order.base) != order.base:
            console.say(
                "the command or the spec has changed, so earlier trials no longer count; their files stay"
            )
        source, unfinished = _source(design, ledger, _enrol(ledger, design, order))
        done = len(ledger.trials) - len(unfinished)
        console.say(
            f"sweep {ledger.id}: {counted_trials(source.waiting)} to run"
            + f", {done} finished before" * bool(done)
        )
        pool.recover(source, unfinished)
        progress = Progress(done, has_queue=placement.slurm)
        halt = Conductor(ledger, source, pool, progress, console, on_event).conduct()
        sweep = _close(ledger, halt, signals.cancelled_by)
        console.say(verdict(sweep))
        return sweep


def verdict(sweep: dict[str, Any]) -> str:
    finished = sum(trial["outcome"] in FINISHED for trial in sweep["trials"])
    told = {"stopped": f"stopped: {sweep['reason']}", "cancelled": "was cancelled."}.get(
        sweep["outcome"], "is over."
    )
    return (
        f"the sweep {told}\n  {finished} of {counted_trials(len(sweep['trials']))} finished; "
        f"see taorun report {sweep['id']}, or taorun show RUN" + _ranking_note(sweep)
    )


def _ranking_note(sweep: dict[str, Any]) -> str:
    """The direction may be a guess from the metric's name, so it is said aloud."""
    if any(trial["rank"] for trial in sweep["trials"]):
        return (
            f"\n  ranked by {sweep['metric']}, {'highest' if sweep['higher_is_better'] else 'lowest'} first"
        )
    if not (done := next((trial for trial in sweep["trials"] if trial["outcome"] == "succeeded"), None)):
        return ""
    names = ", ".join(dict.fromkeys([*names_reported(done["results_dir"]), "loss"]))
    return (
        f"\n  none is ranked, since none reported {sweep['metric'] or 'a validation metric'}; "
        f"as the sweep's metric, give one of: {names}"
    )


def _check_means(definition: Definition, options: Options, placement: Placement) -> None:
    """What every trial would refuse is refused here, once."""
    catalogue_for(options)
    Notifier(options)
    if options.detach:
        raise UsageError("a sweep cannot --detach; start it with nohup and &, or in tmux")
    if any(each.startswith("on_gpus=") for each in options.set):
        raise UsageError(
            "the sweep gives each trial its own GPUs; in place of --set on_gpus, give --gpu-pool"
        )
    if placement.slurm and definition.resources is None:
        raise UsageError('--slurm needs a [slurm] table in the sweep file, with a time such as time = "4h"')
    if placement.slurm and (options.gpu_pool or placement.per_gpu > 1):
        raise UsageError("with --slurm it is Slurm that gives out the GPUs; drop --gpu-pool and --per-gpu")
    extras = [("[search]", "optuna", "search")] * bool(definition.search)
    for what, package, extra in extras + [("--slurm", "submitit", "slurm")] * placement.slurm:
        if importlib.util.find_spec(package) is None:
            raise UsageError(
                f'{what} needs {package}; install taorun with its extra, as in pip install ".[{extra}]"'
            )


def _enrol(ledger: Ledger, design: Design, order: Order) -> list[Trial]:
    definition = design.definition
    ledger.begin(
        name=order.name,
        command=definition.command,
        base=order.base,
        keys=definition.keys,
        metric=definition.metric,
        higher_is_better=definition.higher_is_better,
    )
    trials = list({trial.id: trial for trial in map(ledger.trial_for, design.planned())}.values())
    ledger.enrol(trials)
    return trials


def _source(design: Design, ledger: Ledger, planned: list[Trial]) -> tuple[Source, list[Trial]]:
    """Also gives the trials that are known and have yet to finish."""
    study = None
    if search := design.definition.search:
        from taorun.sweeps.search import Study

        study = Study(search, ledger)
    finished = {row["number"] for row in standings(ledger)["trials"] if row["outcome"] in FINISHED}
    unfinished = [trial for trial in planned or ledger.trials if trial.number not in finished]
    return study or Grid(unfinished), unfinished


def _pool(design: Design, order: Order, ledger: Ledger, console: Console, placement: Placement) -> Pool:
    if placement.slurm and (resources := design.definition.resources):
        from taorun.sweeps.slurm import SlurmPool

        return SlurmPool(design, order, ledger, resources)
    return LocalPool(design, order, ledger, console, placement.per_gpu)


def _close(ledger: Ledger, halt: str | None, signal_number: int | None) -> dict[str, Any]:
    if signal_number:
        outcome, exit_status, halt = "cancelled", 128 + signal_number, None
    elif halt:
        outcome, exit_status = "stopped", 1
    elif all(row["outcome"] in FINISHED for row in standings(ledger)["trials"]):
        outcome, exit_status = "succeeded", 0
    else:
        outcome, exit_status, halt = "gave_up", 3, "some trials did not finish"
    ledger.write("sweep_ended", outcome=outcome, exit_status=exit_status, reason=halt)
    return standings(ledger)
