"""`--dry-run`: the command, its GPUs, and what each failure would change in this very job."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from taorun.host.gpus import Nvml
from taorun.journal.events import Setup
from taorun.journal.state import Attempt, Run
from taorun.report.wording import counted, effect, plain, shell_line, spelled
from taorun.retry.decide import Start, Stop, decide, ladders
from taorun.retry.facts import Facts
from taorun.retry.remedies import REMEDIES
from taorun.retry.remedy import Remedy
from taorun.schedule.gpus import cards_of, pool_of, visible_gpus
from taorun.schedule.wording import gpus_text
from taorun.supervisor.gpu_claims import can_be_placed
from taorun.supervisor.request import RunRequest
from taorun.supervisor.start import describe_trouble


@dataclass(frozen=True)
class _Streak:
    """Retries in a row by one remedy."""

    remedy: Remedy
    retries: list[Start]
    is_first: bool  # of its failure's remedies

    def __str__(self) -> str:
        return self.remedy.title + (f" ({len(self.retries)} times)" if len(self.retries) > 1 else "")

    def rows(self) -> Iterator[str]:
        """Its title, and each setting with its values in turn: 16 -> 8 -> 4."""
        changes = [change for retry in self.retries for change in retry.changes]
        if changes:
            yield f"  {self.remedy.title} ({effect(any(each.changes_results for each in changes))})"
        values: dict[str, list[str]] = {}
        for change in changes:
            values.setdefault(change.setting, [spelled(change.old)]).append(spelled(change.new))
        yield from (f"    {setting} {' -> '.join(each)}" for setting, each in values.items())


def describe(request: RunRequest) -> str:
    job = request.job
    lines = [shell_line(request.masker.words(request.command.argv)), ""]
    lines += [f"set: {each.setting} = {json.dumps(each.new)}" for each in job.edits]
    lines += [_gpus_line(request)]
    lines += [f"{trouble}."] if (trouble := describe_trouble(job)) else []
    lines += ["", *_retry_lines(request)]
    lines += ["Any other failure ends the run, with advice (see taorun explain --kinds)."]
    return plain(request.masker.text("\n".join(lines)))


def _gpus_line(request: RunRequest) -> str:
    job, options = request.job, request.options
    visible = visible_gpus(job, Nvml(enabled=request.watches_gpus).read())
    cards = cards_of(job, job.plan.gpus, visible)
    if options.queue:
        numbers = pool_of(job, options.gpu_pool, visible) if can_be_placed(request) else []
        pool = cards_of(job, numbers, visible) or cards
        if len(pool) <= len(cards):
            return f"It would wait its turn for {gpus_text(pool)}."
        return f"It would wait its turn for {counted(len(cards), 'free GPU')} among {gpus_text(pool)}."
    if busy := [card for card in cards if card.is_busy]:
        return (
            f"It would run on {gpus_text(cards)}. {gpus_text(busy)} is in use; --queue waits for a free GPU."
        )
    return f"It would run on {gpus_text(cards)}."


def _retry_lines(request: RunRequest) -> Iterator[str]:
    """The remedies for each failure that has any in this job, then what each remedy changes."""
    kinds_of: dict[str, list[str]] = {}
    streaks: dict[str, list[_Streak]] = {}
    skipped: dict[str, str] = {}
    for kind in ladders():
        # A failed resume is no failure of the job as typed.
        if request.catalogue.kinds[kind].action != "retry" or kind == "resume_failed":
            continue
        its_streaks, its_skipped = _climb(kind, request)
        skipped |= its_skipped
        if its_streaks:
            kinds_of.setdefault(", then ".join(map(str, its_streaks)), []).append(kind)
        for streak in its_streaks:
            streaks.setdefault(streak.remedy.title, []).append(streak)
    if kinds_of:
        yield "If it fails, taorun would try:"
        yield from (f"  {', '.join(kinds)}: {remedies}" for remedies, kinds in kinds_of.items())
    # A remedy's figures depend on those before it, so show it where it comes first and goes furthest.
    shown = [max(each, key=lambda one: (one.is_first, len(one.retries))) for each in streaks.values()]
    if rows := [row for streak in shown for row in streak.rows()]:
        yield from ("", "What those remedies change:", *rows, "")
    used = {streak.remedy.family for streak in shown}
    yield from (f"Not tried: {name} ({why})." for name, why in skipped.items() if name not in used)


def _climb(kind: str, request: RunRequest) -> tuple[list[_Streak], dict[str, str]]:
    """What `decide` would do if every attempt failed in this way, and the remedies that it would skip."""
    failed = Attempt(outcome="failed", kind=kind, setup=Setup(request.job.plan))
    run, facts = Run(request.id, attempts=(failed,)), Facts(waited=math.inf)
    retries: list[Start] = []
    skipped: dict[str, str] = {}
    while isinstance(decision := decide(run, request.job, facts, request.options), Start):
        run = replace(run, attempts=(*run.attempts, replace(failed, setup=decision.setup)))
        retries.append(decision)
        skipped |= decision.setup.skipped
    skipped |= decision.skipped if isinstance(decision, Stop) else {}
    by_remedy = groupby(retries, key=lambda retry: REMEDIES[retry.setup.remedy or "again"])
    streaks = [_Streak(remedy, list(group), not index) for index, (remedy, group) in enumerate(by_remedy)]
    return streaks, skipped
