"""A sweep in words, as `taorun show` prints it."""

from taorun.journal.sweep import Ranking
from taorun.report.summary import lay_out
from taorun.report.tables import ranking_table
from taorun.report.wording import counted, local_time, outcome, plain, shell_line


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
    if best := next((trial for trial in sweep.trials if trial.rank == 1), None):
        is_zero = sweep.higher_is_better and best.metric == 0
        verdict += " WARNING: even the best scored zero." if is_zero else ""
        rows += [("ranked by", f"{sweep.metric}, {'highest' if sweep.higher_is_better else 'lowest'} first")]
        rows += [("model", f"{best.model} (trial {best.number})")] if best.model else []
    rows += [("more", f"taorun compare {sweep.id}, or taorun show RUN")]
    return "\n".join([plain(verdict), *lay_out(rows), "", ranking_table(sweep)])
