"""The lines of `taorun runs`: runs, scripts and sweeps, newest first."""

import statistics
from collections.abc import Collection, Iterator, Mapping

from taorun.journal.brief import seconds_covered
from taorun.journal.events import Brief
from taorun.journal.file import moment
from taorun.journal.store import Store
from taorun.journal.sweep import SweepJournal, readable_sweeps
from taorun.records.models import is_gone
from taorun.records.older_briefs import completed
from taorun.report.listing import Line, Tally
from taorun.sweeps.ranking import rank
from taorun.tao.disk import stamp_of


class Listing:
    """Everything on record. Only the lines that are asked for cost more than the end of a journal."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.runs = store.briefs()
        # A damaged sweep's trials are listed as runs.
        self._journals = {journal.id: journal for journal in readable_sweeps() if journal.started}
        self.sweep_of = {trial: each.id for each in self._journals.values() for trial in each.known}

    def lines(self, briefs: list[Brief]) -> list[Line]:
        return [
            Line(brief, _alert(brief), self.sweep_of.get(brief.id))
            for brief in completed(self._store, briefs)
        ]

    def sweeps(self) -> Iterator[Line]:
        """A line for each sweep, but for those whose trials' records have all been pruned."""
        trials = [brief for brief in self.runs if brief.id in self.sweep_of]
        by_id = {brief.id: brief for brief in completed(self._store, trials)}
        for journal in self._journals.values():
            own = [by_id[trial.id] for trial in journal.trials if trial.id in by_id]
            if own or not journal.results or journal.outcome == "running":
                yield _sweep_line(journal, own, by_id)


def _sweep_line(journal: SweepJournal, trials: Collection[Brief], recorded: Mapping[str, Brief]) -> Line:
    sweep = rank(journal, {trial.id: trial.ended for trial in trials})
    best = sweep.best
    of_best = recorded.get(best.run or "") if best else None
    failed = [trial for trial in sweep.trials if trial.has_failed]
    ends = ((moment(trial.ended).timestamp(), trial.seconds or 0) for trial in trials)
    brief = Brief(
        sweep.id,
        sweep.outcome,
        (journal.ending and journal.last_trained) or journal.definition.time,
        sweep.name,
        next((trial.network for trial in trials), None),
        attempts=sum(trial.attempts for trial in trials),
        ended=journal.ending.time if journal.ending else None,
        seconds=seconds_covered((end - seconds, end) for end, seconds in ends),
        kind=statistics.mode(trial.kind for trial in failed) if failed else None,
        cause=sweep.reason,
        metric=sweep.metric if best else None,
        score=best.metric if best else None,
        higher_is_better=sweep.higher_is_better,
        changes_results=best.changes_results if best else False,
        results_dir=best.results_dir if best else None,
        model=best.model if best else None,
        stamp=of_best.stamp if of_best else None,
        best_model=of_best.best_model if of_best else None,
        best_model_score=of_best.best_model_score if of_best and of_best.metric == sweep.metric else None,
    )
    tally = Tally(sum(trial.is_finished for trial in sweep.trials), len(sweep.trials))
    return Line(brief, _alert(brief, is_sweep=True), trials=tally)


def _alert(brief: Brief, *, is_sweep: bool = False) -> str | None:
    """Why a result that looks finished is of no use."""
    if brief.kind == "model_lost" and not is_sweep:
        return "model lost"
    if brief.outcome != "succeeded" and not is_sweep:
        return None
    if brief.score == 0 and brief.higher_is_better:
        return "zero score"
    if brief.has_zero_step:
        return "step scored zero"
    if brief.lacks_model:
        return "no model"
    if brief.model is None:
        return None
    if brief.stamp and (stamp := stamp_of(brief.model)):
        return None if stamp == brief.stamp else "model overwritten"
    return "model gone" if is_gone(brief.model) else None
