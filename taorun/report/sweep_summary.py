"""A sweep in words, as `taorun show` prints it."""

from taorun.journal.state import Run
from taorun.journal.sweep import Ranking
from taorun.report.summary import lay_out
from taorun.report.tables import ranking_table
from taorun.report.wording import counted, local_time, outcome, plain, shell_line


def ranked_by(sweep: Ranking) -> str:
    return f"{sweep.metric}, {'highest' if sweep.higher_is_better else 'lowest'} first"


def other_measure(sweep: Ranking, trial: Run) -> str | None:
    """Says so where a sweep ranks by something else than a run's own score."""
    metric = trial.metric
    if metric is None or (metric.name, metric.higher_is_better) == (sweep.metric, sweep.higher_is_better):
        return None
    own = f"the {'highest' if metric.higher_is_better else 'lowest'} {metric.name}"
    return plain(f"Sweep {sweep.name} ranks its trials by {ranked_by(sweep)}; the best here is by {own}.")


def sweep_details(sweep: Ranking) -> str:
    finished = sum(trial.is_finished for trial in sweep.trials)
    state = {
        "succeeded": "is over",
        "gave_up": "is over",
        "stopped": f"ended early, as {sweep.reason}".rstrip("."),
        "cancelled": "was cancelled",
        "lost": "is lost: its process died",
    }.get(sweep.outcome, f"is {outcome(sweep.outcome)}")
    verdict = f"sweep {sweep.name} {state}. {finished} of {counted(len(sweep.trials), 'trial')} finished."
    rows = [
        ("sweep", sweep.id),
        ("command", shell_line(sweep.command)),
        ("started", local_time(sweep.started)),
    ]
    if best := sweep.best:
        is_zero = sweep.higher_is_better and best.metric == 0
        verdict += " WARNING: even the best scored zero." if is_zero else ""
        rows += [("ranked by", ranked_by(sweep))]
        rows += [("model", f"{best.model} (trial {best.number})")] if best.model else []
    rows += [("more", f"taorun compare {sweep.id}, or taorun show RUN")]
    return "\n".join([plain(verdict), *lay_out(rows), "", ranking_table(sweep)])
