"""`taorun show`: a run or a sweep in full, its numbers, or the path of its model. It changes nothing."""

import sys
from collections.abc import Iterable, Sequence

from taorun.cli.common import Parser, print_json, say
from taorun.cli.show_model import print_model
from taorun.config import Given
from taorun.journal.state import Run
from taorun.journal.sweep import Ranking
from taorun.records.find import find_run_or_else_sweep, sweep_of_trial
from taorun.records.models import is_gone, with_model_checked
from taorun.report.summary import details
from taorun.report.sweep_summary import sweep_details
from taorun.report.tables import history_csv, ranking_csv
from taorun.report.wording import plain
from taorun.scripts.leftovers import find_leftovers
from taorun.sweeps.ranking import find_sweep


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("show")
    parser.add_formats("print it as JSON", "print a run's epochs, or a sweep's ranking, as CSV")
    parser.add_argument(
        "--model", action="store_true", help="print only the model's path, as TAO's next command needs it"
    )
    parser.add_argument("--best", action="store_true", help="the same for the best-scoring checkpoint")
    parser.add_subject()
    arguments = parser.parse_args(words)
    if (arguments.model or arguments.best) and (arguments.json or arguments.csv):
        parser.error("--model and --best print a path alone; drop --json or --csv")
    subject = find_run_or_else_sweep(arguments.subject)
    _tell_of_sweeps(subject, arguments.subject, wants_model=arguments.model or arguments.best)
    if arguments.model or arguments.best:
        return print_model(subject, is_best=arguments.best)
    if arguments.csv:
        sys.stdout.write(history_csv(subject) if isinstance(subject, Run) else ranking_csv(subject))
    elif isinstance(subject, Run):
        _show_run(with_model_checked(subject), as_json=arguments.json)
    elif arguments.json:
        print_json(subject.to_json())
    else:
        print(sweep_details(subject))
        _warn_of_gone(trial.model for trial in subject.trials[:1])
    return 0


def warn_of_leftovers(run: Run, leftovers: list[str]) -> None:
    if leftovers:
        say(f"still running: {', '.join(leftovers)}; taorun cancel {run.id} ends that")


def _show_run(run: Run, *, as_json: bool) -> None:
    leftovers = find_leftovers(run)
    if as_json:
        print_json({**run.to_json(), "still_running": leftovers})
    else:
        print(details(run))
        _warn_of_gone([run.model, run.best_model])
    warn_of_leftovers(run, leftovers)


def _warn_of_gone(paths: Iterable[str | None]) -> None:
    for path in filter(is_gone, filter(None, dict.fromkeys(paths))):
        say(plain(f"warning: {path} is no longer there"))


def _tell_of_sweeps(subject: Run | Ranking, wanted: str | None, *, wants_model: bool) -> None:
    """Where a run was found, and the user may well have meant a sweep."""
    if isinstance(subject, Ranking):
        return
    if wanted and wanted == subject.name and (sweep := find_sweep(wanted)):
        say(f"this is run {subject.id}; a sweep has that name too, and the id {sweep.id}")
    elif wants_model and not wanted and (sweep := sweep_of_trial(subject.id)):
        say(f"this is a sweep's newest trial; for its best one, add {sweep.id}")
