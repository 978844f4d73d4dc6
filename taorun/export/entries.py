"""What is exported of a run, a script or a sweep, whichever tool it goes to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from taorun.journal.brief import brief_of
from taorun.journal.file import moment
from taorun.journal.history import Epoch, history_of
from taorun.journal.state import Attempt, Run
from taorun.journal.steps import split_step_id, step_number
from taorun.journal.store import Store
from taorun.journal.sweep import RankedTrial, Ranking, SweepJournal
from taorun.records.find import sweep_of_trial
from taorun.records.settings import settings_of
from taorun.report import wording
from taorun.report.score_notes import score_name


@dataclass(frozen=True)
class Point:
    name: str
    step: int
    time: float  # in seconds since 1970, as all times here
    value: float


@dataclass(frozen=True)
class Note:
    topic: str  # changes or failures
    step: int
    time: float
    text: str


@dataclass(frozen=True)
class Entry:
    """One run in the other tool. A script or a sweep only groups its members."""

    id: str
    name: str
    outcome: str
    started: float
    ended: float | None
    facts: Mapping[str, str]
    settings: Mapping[str, object] = field(default_factory=dict)
    points: tuple[Point, ...] = ()  # the curves in order of step, then the final and the best score
    notes: tuple[Note, ...] = ()
    members: tuple["Entry", ...] | None = None


def entry_of(subject: Run | Ranking) -> Entry:
    """A subject's entry. A trial or a step comes inside its group, so that it has only one place."""
    if isinstance(subject, Ranking):
        return _sweep(subject, subject.trials)
    if subject.is_script:
        return _script(subject, [step for step in subject.steps if step.history or step.metric])
    if step := split_step_id(subject.id):
        return _script(Store().read(step[0]), [subject])
    if sweep := sweep_of_trial(subject.id):
        return _sweep(sweep, [trial for trial in sweep.trials if trial.run == subject.id])
    return _run(subject)


def _sweep(sweep: Ranking, trials: Sequence[RankedTrial]) -> Entry:
    journal = SweepJournal(sweep.id)
    in_order = sorted(trials, key=lambda trial: trial.number)
    members = tuple(_trial(trial, trial.run, sweep, journal) for trial in in_order if trial.run)
    best = sweep.best
    facts = _facts(
        outcome=wording.outcome(sweep.outcome),
        cause=sweep.reason,
        command=wording.shell_line(sweep.command),
        metric=sweep.metric,
        best_trial=best and _trial_name(best),
        best_score=best and best.metric,
        model=best and best.model,
    )
    started = _seconds(sweep.started)
    last_seen = max((each.ended or each.started for each in members), default=started)
    ended = _seconds(journal.ending.time) if journal.ending else last_seen
    name, is_running = sweep.name or "sweep", sweep.outcome == "running"
    return Entry(
        sweep.id, name, sweep.outcome, started, None if is_running else ended, facts, members=members
    )


def _trial(trial: RankedTrial, run_id: str, sweep: Ranking, journal: SweepJournal) -> Entry:
    if run := next(Store().readable([run_id]), None):
        entry = _run(run)
    else:  # its record was pruned, and the sweep knows only its result
        time = _seconds(journal.settled.get(run_id, sweep.started))
        notes = (Note("changes", 0, time, wording.change_in_words(each)) for each in trial.changes)
        facts = _facts(kind=trial.kind, results_dir=trial.results_dir, model=trial.model)
        entry = Entry(run_id, "", trial.outcome, time, time, facts, notes=tuple(notes))
    points = entry.points
    if entry.ended and sweep.metric and trial.metric is not None:
        ranked = Point(f"final_{sweep.metric}", _last_step(points), entry.ended, trial.metric)
        points = (*(each for each in points if each.name != ranked.name), ranked)
    return replace(
        entry,
        name=_trial_name(trial),
        outcome=trial.outcome,
        facts={**entry.facts, **_facts(outcome=wording.outcome(trial.outcome), rank=trial.rank)},
        # Apart from the settings, since a retry may have changed a swept value.
        settings={**{f"swept.{key}": value for key, value in trial.values.items()}, **entry.settings},
        points=points,
    )


def _trial_name(trial: RankedTrial) -> str:
    short = [key.rpartition(".")[2] for key in trial.values]
    keys = short if len(set(short)) == len(short) else list(trial.values)
    values = (f"{key}={_briefly(value)}" for key, value in zip(keys, trial.values.values(), strict=True))
    return " ".join([f"trial-{trial.number:03}", *values])


def _briefly(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else wording.spelled(value)


def _script(script: Run, steps: Sequence[Run]) -> Entry:
    entries = ((step_number(step.id), _run(step)) for step in steps)
    members = tuple(replace(entry, name=f"step-{number:02} {entry.name}") for number, entry in entries)
    name = script.name or brief_of(script).script or "script"
    started, ended = _seconds(script.started), _end_of(script)
    return Entry(script.id, name, script.outcome, started, ended, _facts_of(script), members=members)


def _run(run: Run) -> Entry:
    name = run.name or " ".join(filter(None, [run.network, run.action])) or "run"
    points, ended = list(_curves(run)), _end_of(run)
    if ended and (metric := run.metric):
        step, score = _last_step(points), _score_name(metric.name)
        points += [Point(f"final_{score}", step, ended, metric.last)]
        points += [Point(f"best_{score}", step, ended, metric.best)]
    settings = {
        **settings_of(Store().as_trained(run)),
        **({"effective_batch": run.effective_batch} if run.effective_batch else {}),
    }
    started, facts = _seconds(run.started), _facts_of(run)
    return Entry(
        run.id, name, run.outcome, started, ended, facts, settings, tuple(points), tuple(_notes(run))
    )


def _facts_of(run: Run) -> dict[str, str]:
    return _facts(
        outcome=wording.outcome(run.outcome),
        cause=brief_of(run).cause,
        warning=run.warning,
        network=run.network,
        command=wording.shell_line(run.command),
        attempts=len(run.attempts),
        changes_results=run.changes_results,
        results_dir=run.results_dir,
        model=run.model,
        best_model=run.best_model,
        best_model_score=run.best_model_score,
    )


def _facts(**facts: object) -> dict[str, str]:
    return {name: wording.spelled(value) for name, value in facts.items() if value not in (None, "")}


def _curves(run: Run) -> Iterator[Point]:
    score = _score_name(score_name(run))
    for step, epoch in _by_step(run.history):
        for name, value in (("loss", epoch.loss), (score, epoch.score)):
            if value is not None:
                yield Point(name, step, _seconds(epoch.time), value)


def _score_name(metric: str) -> str:
    return "val_loss" if metric == "loss" else metric  # the training's own loss has that name


def _notes(run: Run) -> Iterator[Note]:
    for index, attempt in enumerate(run.attempts):
        has_failed = attempt.outcome in ("failed", "lost")
        if not (attempt.changes or attempt.weights_from or has_failed):
            continue
        first, last = _steps_of(attempt, history_of(run.attempts[: index + 1]))
        who, started = f"attempt {attempt.number}", _seconds(attempt.started)
        for change in attempt.changes:
            words = f"{wording.change_in_words(change)} ({wording.effect(change.changes_results)})"
            yield Note("changes", first, started, f"{who}: {words}")
        if attempt.weights_from:
            yield Note("changes", first, started, f"{who}: schedule restarted from {attempt.weights_from}")
        if has_failed:
            evidence = (f"  line {each.line}: {each.text}" for each in attempt.evidence)
            text = "\n".join([f"{who}: {wording.how_it_ended(attempt)}", *evidence])
            yield Note("failures", last, _seconds(attempt.last_seen), text)


def _steps_of(attempt: Attempt, history: Sequence[Epoch]) -> tuple[int, int]:
    """The steps at which an attempt began and ended, given the curve as it left it."""
    curve = _by_step(history)
    own = [(step, epoch) for step, epoch in curve if epoch.attempt == attempt.number]
    if not own:
        following = curve[-1][0] + 1 if curve else 1
        return following, following
    step, epoch = own[-1]
    ended_in = attempt.nan_epoch or attempt.epoch
    return own[0][0], step + (ended_in - epoch.epoch if ended_in and epoch.epoch else 0)


def _by_step(history: Sequence[Epoch]) -> list[tuple[int, Epoch]]:
    return [(each.epochs_trained or position, each) for position, each in enumerate(history, 1)]


def _last_step(points: Sequence[Point]) -> int:
    return max((each.step for each in points), default=0)


def _end_of(run: Run) -> float | None:
    if run.outcome == "running":
        return None
    return _seconds(run.ended or (run.attempts[-1].last_seen if run.attempts else run.started))


def _seconds(time: str | None) -> float:
    return moment(time).timestamp()
