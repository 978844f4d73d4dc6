"""The morning's three questions, answered for a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from taorun.record.run import Run
from taorun.record.wording import duration, seconds_between
from taorun.report.wording import counted, effect, fate, score, spelled

Tone = Literal["good", "care", "bad", "open"]
FINISHED, CHANGED, TRUSTED = "Did it finish?", "What was changed?", "Can I trust the model?"
_NOTABLY_WORSE = 0.1  # as a share of the best score
_LONGEST_TRAIL = 4


@dataclass(frozen=True)
class Answer:
    question: str
    tone: Tone
    headline: str
    details: list[str]


class Trail(NamedTuple):
    """The values that one setting went through."""

    setting: str
    values: list[str]
    changes_results: bool

    def __str__(self) -> str:
        is_long = len(self.values) > _LONGEST_TRAIL
        values = [self.values[0], "…", *self.values[-2:]] if is_long else self.values
        return f"{self.setting}: {' → '.join(values)} ({effect(self.changes_results)})"


def run_answers(run: Run) -> list[Answer]:
    return [_did_it_finish(run), _what_was_changed(run), _can_i_trust_it(run)]


def trails(run: Run) -> list[Trail]:
    found: dict[str, Trail] = {}
    for change in (change for attempt in run.attempts for change in attempt.changes):
        setting = change["setting"]
        _, values, alters = found.get(setting) or Trail(setting, [spelled(change["old"])], False)
        found[setting] = Trail(
            setting, [*values, spelled(change["new"])], alters or change["changes_results"]
        )
    return list(found.values())


def _did_it_finish(run: Run) -> Answer:
    count, took = len(run.attempts), duration(seconds_between(run.started, run.ended))
    last = [f"Attempt {attempt.number}: {fate(attempt)}." for attempt in run.attempts[-1:]]
    if run.outcome == "succeeded":
        causes = dict.fromkeys(attempt.cause for attempt in run.attempts if attempt.cause)
        setbacks = [f"On the way, {'; '.join(causes)}."] if causes else []
        return Answer(FINISHED, "good", f"Yes, on attempt {count}", [f"It took {took}.", *setbacks])
    if run.outcome == "running":
        return Answer(FINISHED, "open", "Not yet", [f"It has been running for {took}.", *last])
    if run.outcome == "lost":
        return Answer(FINISHED, "bad", "No, its supervisor died", last)
    how = {"gave_up": "gave up", "cancelled": "was cancelled"}.get(run.outcome, run.outcome)
    ending = (
        f"It ended after {counted(count, 'attempt')} and {took}{f': {run.reason}' if run.reason else ''}."
    )
    return Answer(FINISHED, "bad", f"No, it {how}", [*last, ending])


def _what_was_changed(run: Run) -> Answer:
    changed = trails(run)
    if not changed:
        return Answer(CHANGED, "good", "Nothing", ["Every setting stayed as you gave it."])
    settings, details = counted(len(changed), "setting"), [str(trail) for trail in changed]
    if run.changes_results:
        return Answer(CHANGED, "care", f"{settings}; results differ", details)
    return Answer(CHANGED, "good", f"{settings}; same experiment", details)


def _can_i_trust_it(run: Run) -> Answer:
    metric = run.metric
    scores = (
        [f"Last {metric['name']}: {score(metric['last'])} (best {score(metric['best'])})."] if metric else []
    )
    if run.outcome == "running":
        return Answer(TRUSTED, "open", "Too early to tell", scores)
    if run.outcome != "succeeded":
        return Answer(
            TRUSTED, "bad", "No finished model", ["Any checkpoint is of an unfinished run.", *scores]
        )
    doubts = list(_doubts(run))
    if metric and metric["higher_is_better"] and metric["last"] == 0:
        return Answer(
            TRUSTED,
            "bad",
            "No, it scored zero",
            [*scores, "Check the labels and the class mapping.", *doubts],
        )
    if doubts:
        return Answer(TRUSTED, "care", "With care", [*scores, *doubts])
    return Answer(TRUSTED, "good", "No warning signs", [*scores, "Training was seen to reach its end."])


def _doubts(run: Run) -> Iterator[str]:
    if run.warning:
        yield f"Warning: {run.warning}"
    if not run.verified:
        yield "It exited 0, but showed no sign of its last epoch."
    if not run.model:
        yield "No model file was found."
    if not (metric := run.metric):
        yield "It reported no validation score."
    elif abs(metric["best"] - metric["last"]) > _NOTABLY_WORSE * abs(metric["best"]):
        yield "An earlier epoch scored clearly better than the last."
    if run.changes_results:
        yield "It was not trained quite as you asked."
    if any(attempt.weights_from for attempt in run.attempts):
        yield "Training started over from saved weights, with a fresh schedule."
