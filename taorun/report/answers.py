"""The questions at the top of a report on a run, a sweep or several runs, with their answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from taorun.journal.brief import seconds_taken
from taorun.journal.state import Run
from taorun.journal.steps import main_step, step_number
from taorun.journal.sweep import Ranking
from taorun.report.comparison import Comparison
from taorun.report.score_notes import unscored_model
from taorun.report.wording import (
    counted,
    duration,
    effect,
    how_it_ended,
    outcome,
    score,
    seconds_between,
    spelled,
)

Tone = Literal["good", "care", "bad", "open"]
FINISHED, CHANGED, TRUSTED = "Did it finish?", "What was changed?", "Can I trust the model?"
RESULT = "What came of it?"
_NOTABLY_WORSE = 0.1  # as a share of the best score
_MOST_VALUES = _MOST_DETAILS = 4


@dataclass(frozen=True)
class Answer:
    question: str
    tone: Tone
    headline: str
    details: list[str]


@dataclass(frozen=True)
class SettingHistory:
    """The values that one setting went through."""

    setting: str
    values: list[str]
    changes_results: bool

    def __str__(self) -> str:
        is_long = len(self.values) > _MOST_VALUES
        values = [self.values[0], "…", *self.values[-2:]] if is_long else self.values
        return f"{self.setting}: {' → '.join(values)} ({effect(self.changes_results)})"


def run_answers(run: Run) -> list[Answer]:
    """Of a script, the last is about its last training."""
    job = main_step(run.steps) or run
    result = _can_i_trust_it(job) if job.trains else _what_came_of_it(job)
    return [
        _did_the_script_finish(run) if run.is_script else _did_it_finish(run),
        _what_was_changed(run),
        result,
    ]


def _setting_histories(run: Run) -> list[SettingHistory]:
    found: dict[str, SettingHistory] = {}
    for job in run.steps or [run]:
        for change in job.changes:
            name = change.setting if job is run else f"{change.setting} of step {step_number(job.id)}"
            so_far = found.get(name) or SettingHistory(name, [spelled(change.old)], False)
            alters = so_far.changes_results or change.changes_results
            found[name] = SettingHistory(name, [*so_far.values, spelled(change.new)], alters)
    return list(found.values())


def _did_it_finish(run: Run) -> Answer:
    if run.same_as:
        return Answer(
            FINISHED, "good", "Yes, before", [f"It was skipped, as run {run.same_as} has finished it."]
        )
    count, took = len(run.attempts), duration(seconds_taken(run))
    last = [f"Attempt {attempt.number}: {how_it_ended(attempt)}." for attempt in run.attempts[-1:]]
    if run.outcome == "succeeded":
        causes = dict.fromkeys(attempt.cause for attempt in run.attempts if attempt.cause)
        setbacks = [f"On the way, {'; '.join(causes)}."] if causes else []
        return Answer(FINISHED, "good", f"Yes, on attempt {count}", [f"It took {took}.", *setbacks])
    if run.outcome == "running":
        return Answer(FINISHED, "open", "Not yet", [f"It has been running for {took}.", *last])
    if run.outcome == "lost":
        return Answer(FINISHED, "bad", "No, taorun was killed", last)
    how = "was cancelled" if run.outcome == "cancelled" else outcome(run.outcome)
    ending = (
        f"It ended after {counted(count, 'attempt')} and {took}{f': {run.reason}' if run.reason else ''}."
    )
    return Answer(FINISHED, "bad", f"No, it {how}", [*last, ending])


def _did_the_script_finish(run: Run) -> Answer:
    finished = sum(step.outcome == "succeeded" for step in run.steps)
    tally = f"{finished} of {counted(len(run.steps), 'step')}"
    if run.outcome == "running":
        return Answer(FINISHED, "open", "Not yet", [f"So far, {tally} did."])
    details = [f"It took {duration(seconds_between(run.started, run.ended))}."] if run.ended else []
    details += [f"{run.reason[0].upper()}{run.reason[1:]}."] if run.reason else []
    if run.outcome == "succeeded":
        return Answer(FINISHED, "care" if run.reason else "good", f"Yes, {tally}", details)
    return Answer(FINISHED, "bad", f"No; {tally} did", details)


def _what_was_changed(run: Run) -> Answer:
    changed = _setting_histories(run)
    if not changed:
        return Answer(CHANGED, "good", "Nothing", ["Every setting stayed as you gave it."])
    settings, details = counted(len(changed), "setting"), list(map(str, changed))
    if any(job.changes_results for job in run.steps or [run]):
        return Answer(CHANGED, "care", f"{settings}; results differ", details)
    return Answer(CHANGED, "good", f"{settings}; same results", details)


def _can_i_trust_it(run: Run) -> Answer:
    metric = run.metric
    scores = [f"{metric.name} = {score(metric.last)}"] if metric else []
    scores += [f"Its best was {score(metric.best)}."] if metric and metric.best != metric.last else []
    if run.outcome == "running":
        return Answer(TRUSTED, "open", "Too early to tell", scores)
    if run.outcome != "succeeded":
        return Answer(
            TRUSTED, "bad", "No finished model", ["Any checkpoint is of an unfinished run.", *scores]
        )
    doubts = list(_doubts(run))
    if metric and metric.higher_is_better and metric.last == 0:
        hints = [] if metric.best else ["Check the labels and the class mapping."]
        return Answer(TRUSTED, "bad", "No, it scored zero", [*scores, *hints, *doubts])
    if doubts:
        return Answer(TRUSTED, "care", "With care", [*scores, *doubts])
    return Answer(TRUSTED, "good", "No warning signs", [*scores, "Training was seen to reach its end."])


def _what_came_of_it(run: Run) -> Answer:
    """For an action other than a training."""
    if run.outcome == "running":
        return Answer(RESULT, "open", "Too early to tell", [])
    if run.outcome != "succeeded":
        return Answer(
            RESULT, "bad", "Nothing finished", ["Any output is of an unfinished or an earlier run."]
        )
    doubts = [f"Warning: {run.warning}"] if run.warning else []
    doubts += [] if run.verified else ["It exited 0, but taorun saw no output that proves it."]
    doubts += ["It did not run quite as you asked."] if run.changes_results else []
    tone: Tone = "care" if doubts else "good"
    if (metric := run.metric) is None:
        headline = "Its output is there" if run.outputs else "No file that taorun knows of"
        return Answer(RESULT, tone, headline, doubts)
    if metric.higher_is_better and metric.last == 0:
        return Answer(RESULT, "bad", "It scored zero", ["Check the labels and the class mapping.", *doubts])
    return Answer(RESULT, tone, f"{metric.name} = {score(metric.last)}", doubts)


def _doubts(run: Run) -> Iterator[str]:
    if run.warning:
        yield f"Warning: {run.warning}"
    if unscored := unscored_model(run):
        yield f"{unscored.capitalize()}."
    if not run.verified and not any(each.assessment.note for each in run.attempts[-1:]):
        yield "It exited 0, but showed no sign of its last epoch."
    if not run.model:
        yield "No model file was found."
    if not (metric := run.metric):
        yield "It reported no validation score."
    elif abs(metric.best - metric.last) > _NOTABLY_WORSE * abs(metric.best):
        yield "An earlier epoch scored clearly better than the last."
    if run.changes_results:
        yield "It was not trained quite as you asked."
    if any(attempt.weights_from for attempt in run.attempts):
        yield "Training started over from saved weights, with a fresh schedule."


def sweep_answers(sweep: Ranking) -> list[Answer]:
    return [_did_the_sweep_finish(sweep), _which_trials_changed(sweep), _can_i_trust_the_best(sweep)]


def _did_the_sweep_finish(sweep: Ranking) -> Answer:
    outcomes = Counter(trial.outcome for trial in sweep.trials)
    finished, total = outcomes.pop("succeeded", 0), len(sweep.trials)
    tally = f"{finished} of {counted(total, 'trial')}"
    details = [f"{outcome(name).capitalize()}: {count}." for name, count in outcomes.most_common()]
    if sweep.outcome == "running":
        return Answer(FINISHED, "open", f"Not yet: {tally}", details)
    details += [f"The sweep ended: {sweep.reason}."] if sweep.reason else []
    if sweep.outcome in ("stopped", "cancelled", "lost"):
        how = "ended early" if sweep.outcome == "stopped" else f"was {sweep.outcome}"
        return Answer(FINISHED, "bad", f"No, it {how}", [f"{tally} did.", *details])
    if finished and finished + outcomes["pruned"] == total:
        return Answer(FINISHED, "good", f"Yes, {tally}", details)
    return Answer(FINISHED, "care" if finished else "bad", f"{tally} did", details)


def _which_trials_changed(sweep: Ranking) -> Answer:
    changed = [trial for trial in sweep.trials if trial.changes]
    if not changed:
        return Answer(CHANGED, "good", "Only what you swept", list(sweep.keys))
    settings = dict.fromkeys(change.setting for trial in changed for change in trial.changes)
    details = [f"Adjusted by taorun: {', '.join(settings)}."]
    altered = sum(bool(trial.changes_results) for trial in changed)
    if altered:
        details.append(f"That changes the results of {counted(altered, 'trial')}.")
    tone: Tone = "care" if altered else "good"
    return Answer(CHANGED, tone, f"Settings in {counted(len(changed), 'trial')}", details)


def _can_i_trust_the_best(sweep: Ranking) -> Answer:
    leaders = [trial for trial in sweep.trials if trial.rank == 1]
    is_running = sweep.outcome == "running"
    if not leaders:
        reason = ["No trial has finished with a validation score."]
        return Answer(TRUSTED, "open" if is_running else "bad", "Nothing to rank", reason)
    best, *tied = leaders
    details = [f"{sweep.metric}: {score(best.metric or 0)}"]
    details += [f"{key}: {spelled(value)}" for key, value in best.values.items()]
    details += [f"{counted(len(tied), 'other trial')} scored the same."] if tied else []
    if sweep.higher_is_better and best.metric == 0:
        return Answer(TRUSTED, "bad", "No, the best scored zero", details)
    headline = f"Trial {best.number} is best{' so far' * is_running}"
    if best.changes_results:
        return Answer(TRUSTED, "care", headline, [*details, "It was not trained quite as you asked."])
    return Answer(TRUSTED, "open" if is_running else "good", headline, details)


def comparison_answers(comparison: Comparison) -> list[Answer]:
    settings = [name.rpartition(".")[2] for name in comparison.differences]
    differs = counted(len(settings), "setting") if settings else "No setting"
    question, warnings = "Is the comparison fair?", comparison.warnings
    return [
        _which_scored_best(comparison),
        Answer("What differs?", "open", differs, _first_few(settings)),
        Answer(question, "care", "Not quite", warnings)
        if warnings
        else Answer(question, "good", "No warning signs", ["Each ran as typed."]),
    ]


def _which_scored_best(comparison: Comparison) -> Answer:
    question, leaders = "Which scored best?", comparison.leaders
    if not (leaders and (metric := comparison.jobs[leaders[0]].metric)):
        return Answer(question, "open", "Cannot tell", ["That takes finished runs with the same metric."])
    details = [f"{metric.name} = {score(metric.last)}"]
    if metric.higher_is_better and metric.last == 0:
        return Answer(question, "bad", "None: the best scored zero", details)
    names = [comparison.labels[place] for place in leaders]
    if len(names) > 1:
        return Answer(question, "open", "A tie", [*details, *_first_few(names)])
    return Answer(question, "good", names[0], details)


def _first_few(items: list[str]) -> list[str]:
    more = len(items) - _MOST_DETAILS
    return items if more <= 1 else [*items[:_MOST_DETAILS], f"and {more} more"]
