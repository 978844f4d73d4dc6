"""`run_sweep`: from a sweep's definition to its ranking."""

import os
import secrets
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from msgspec import structs

from taorun.config import load_catalogue
from taorun.errors import UsageError, require_extra
from taorun.host.console import Console
from taorun.host.signals import Signals
from taorun.journal.sweep import RankedTrial, Ranking, SweepEnded, SweepJournal, SweepStarted, Trial
from taorun.options import Options
from taorun.report.sweep_summary import ranked_by
from taorun.report.wording import counted
from taorun.supervisor.notifier import Notifier
from taorun.supervisor.request import RunRequest
from taorun.sweeps.definition import Definition
from taorun.sweeps.failures import is_to_run
from taorun.sweeps.ids import fingerprint, sweep_id_of, trial_for
from taorun.sweeps.local import LocalPool
from taorun.sweeps.plan import SweepPlan, plan_sweep
from taorun.sweeps.progress import SweepProgress
from taorun.sweeps.ranking import names_reported, rank
from taorun.sweeps.scheduler import Event, Grid, Pool, Scheduler, TrialSource
from taorun.sweeps.trial import SharedSettings


@dataclass(frozen=True)
class Placement:
    """The options that only a sweep has."""

    slurm: bool = False
    per_gpu: int = 1
    retry_failed: bool = False


def run_sweep(
    definition: Definition,
    options: Options,
    placement: Placement,
    on_event: Callable[[Event], None] = lambda _: None,
    on_start: Callable[[str], None] = lambda _: None,
) -> Ranking:
    """Runs the trials that have not finished, each with these options. Raises UsageError only before any.

    `on_start` gets the sweep's id once that is on record.
    """
    _check_options(definition, options, placement)
    request = RunRequest(tuple(definition.command), options)
    plan, masker = plan_sweep(definition, request.command, request.job), request.masker
    name, base = options.name or definition.name, fingerprint(request.command, request.job)
    of_trials = structs.replace(options, reuse=definition.reuse, queue=options.queue and not placement.slurm)
    shared = SharedSettings(name, definition.command, of_trials, base)
    journal = SweepJournal(sweep_id_of(definition.file or masker.words([name, *definition.command])), masker)
    if options.dry_run:
        _record_start(journal, plan, shared)
        return structs.replace(rank(journal), outcome="pending")
    with (
        Signals() as signals,
        closing(Console(signals, masker.text)) as console,
        journal.writing(),
        closing(_pool(plan, shared, journal, console, placement)) as pool,
    ):
        if journal.started and journal.definition.base != base:
            console.say(
                "the command or the spec has changed, so earlier trials no longer count; their files stay"
            )
        _record_start(journal, plan, shared)
        source, unfinished, settled = _source(definition, journal, retry_failed=placement.retry_failed)
        done = sum(trial.is_finished for trial in settled)
        failed = len(settled) - done
        before = f", {done} finished before" if done else ""
        before += f", {failed} failed before (--retry-failed runs those again)" if failed else ""
        console.say(f"sweep {journal.id}: {counted(source.waiting, 'trial')} to run{before}")
        on_start(journal.id)
        pool.recover(source, unfinished)
        progress = SweepProgress(done, failed, has_queue=placement.slurm)
        stop_reason = Scheduler(journal, source, pool, progress, console, on_event).run()
        journal.record(_ending(journal, stop_reason, signals.cancelled_by))
        console.say(_verdict(sweep := rank(journal)))
        return sweep


def _verdict(sweep: Ranking) -> str:
    finished = sum(trial.is_finished for trial in sweep.trials)
    told = {"stopped": f"ended early: {sweep.reason}", "cancelled": "was cancelled."}.get(
        sweep.outcome, "is over."
    )
    return (
        f"the sweep {told}\n  {finished} of {counted(len(sweep.trials), 'trial')} finished; "
        f"see taorun show {sweep.id}, or taorun report {sweep.id}" + _ranking_note(sweep)
    )


def _ranking_note(sweep: Ranking) -> str:
    """How the trials were ranked. The direction may be a guess from the metric's name."""
    if any(trial.rank for trial in sweep.trials):
        return f"\n  ranked by {ranked_by(sweep)}"
    if not (done := next((trial for trial in sweep.trials if trial.outcome == "succeeded"), None)):
        return ""
    names = ", ".join(dict.fromkeys([*names_reported(done.results_dir), "loss"]))
    return (
        f"\n  none is ranked, since none reported {sweep.metric or 'a validation metric'}; "
        f"as the sweep's metric, give one of: {names}"
    )


def _check_options(definition: Definition, options: Options, placement: Placement) -> None:
    """Refuses, once, what every trial would refuse."""
    load_catalogue(options)
    Notifier(options)
    if any(each.startswith("on_gpus=") for each in options.set):
        raise UsageError(
            "the sweep gives each trial its own GPUs; in place of --set on_gpus, give --gpu-pool"
        )
    if placement.slurm and definition.slurm is None:
        raise UsageError('--slurm needs a [slurm] table in the sweep file, with a time such as time = "4h"')
    if placement.slurm and (options.gpu_pool or placement.per_gpu > 1):
        raise UsageError("with --slurm it is Slurm that gives out the GPUs; drop --gpu-pool and --per-gpu")
    if definition.search:
        require_extra("[search]", "optuna", "search")
    if placement.slurm:
        require_extra("--slurm", "submitit", "slurm")


def _record_start(journal: SweepJournal, plan: SweepPlan, shared: SharedSettings) -> None:
    """Records the sweep as it is now defined, with the trials that are known in advance."""
    definition = plan.definition
    journal.record(
        SweepStarted(
            shared.name,
            tuple(definition.command),
            tuple(definition.keys),
            definition.metric,
            definition.higher_is_better,
            shared.base,
            salt=journal.definition.salt or secrets.token_hex(8),
            pid=os.getpid(),
            host=os.uname().nodename,
        )
    )
    journal.enrol(trial_for(journal, values) for values in plan.planned())


def _source(
    definition: Definition, journal: SweepJournal, *, retry_failed: bool
) -> tuple[TrialSource, list[Trial], list[RankedTrial]]:
    """Where the trials come from, the known ones that are still to run, and the others."""
    study = None
    if definition.search:
        from taorun.sweeps.search import Study

        study = Study(definition.search, definition.ranges, journal, retry_failed=retry_failed)
    settled = {
        row.number: row for row in rank(journal).trials if not is_to_run(row, retry_failed=retry_failed)
    }
    unfinished = [trial for trial in journal.trials if trial.number not in settled]
    return study or Grid(unfinished), unfinished, list(settled.values())


def _pool(
    plan: SweepPlan, shared: SharedSettings, journal: SweepJournal, console: Console, placement: Placement
) -> Pool:
    if placement.slurm and (slurm := plan.definition.slurm):
        from taorun.sweeps.slurm import SlurmPool

        return SlurmPool(plan, shared, journal, slurm)
    return LocalPool(plan, shared, journal, console, placement.per_gpu)


def _ending(journal: SweepJournal, stop_reason: str | None, signal_number: int | None) -> SweepEnded:
    if signal_number:
        return SweepEnded("cancelled", 128 + signal_number)
    if stop_reason:
        return SweepEnded("stopped", 1, stop_reason)
    if all(row.is_finished for row in rank(journal).trials):
        return SweepEnded("succeeded", 0)
    return SweepEnded("gave_up", 3, "some trials did not finish")
