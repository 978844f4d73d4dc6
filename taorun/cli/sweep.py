"""`taorun sweep`: runs a sweep file, and prints its ranking."""

import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from taorun.cli.common import Parser, print_json, say
from taorun.config import Given, resolve_options, split_options
from taorun.journal.sweep import Ranking
from taorun.report.tables import ranking_csv, ranking_table, values_text
from taorun.sweeps.definition import Definition, read_definition
from taorun.sweeps.detach import run_sweep_detached
from taorun.sweeps.failures import is_to_run
from taorun.sweeps.start import Placement, run_sweep


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("sweep")
    parser.usage = "taorun sweep [OPTIONS] FILE"
    parser.epilog = "It also takes taorun's own options, such as --gpu-pool and --detach; see taorun --help."
    parser.add_formats("print the ranking as JSON at the end", "print the ranking as CSV at the end")
    parser.add_argument("--slurm", action="store_true", help="send the trials to Slurm")
    parser.add_argument("--per-gpu", type=int, default=1, metavar="N", help="trials that may share a GPU")
    parser.add_argument("--retry-failed", action="store_true", help="also run the trials that failed before")
    arguments, rest = parser.parse_known_args(words)
    before, files = split_options(rest)
    files = files[files[:1] == ["--"] :]
    after, extra = split_options(files[1:])
    if not files or extra:
        parser.error("give one sweep file")
    if arguments.per_gpu < 1:
        parser.error(f"--per-gpu is {arguments.per_gpu}; give a whole number, 1 or more")

    options = resolve_options({**given, **before, **after})
    definition = read_definition(Path(files[0]))
    placement = Placement(arguments.slurm, arguments.per_gpu, arguments.retry_failed)
    if options.detach and not options.dry_run:
        print(sweep_id := run_sweep_detached(definition, options, placement))
        say(f"detached; see taorun status or taorun show {sweep_id}, or taorun cancel {sweep_id}")
        return 0
    sweep = run_sweep(definition, structs.replace(options, detach=False), placement)
    if arguments.json:
        print_json(sweep.to_json())
    elif arguments.csv:
        sys.stdout.write(ranking_csv(sweep))
    else:
        print(_listing(definition, sweep, placement) if options.dry_run else ranking_table(sweep))
    return 0 if options.dry_run else sweep.exit_status or 0


def _listing(definition: Definition, sweep: Ranking, placement: Placement) -> str:
    if search := definition.search:
        return f"Optuna would choose {search.trials} trials, over {', '.join(definition.ranges)}."
    trials = sorted(sweep.trials, key=lambda trial: trial.number)
    lines = []
    for trial in trials:
        is_skipped = not is_to_run(trial, retry_failed=placement.retry_failed)
        before = f" ({'finished' if trial.is_finished else 'failed'} before)" if is_skipped else ""
        lines.append(f"trial {trial.number}: {values_text(trial.values)}{before}")
    return "\n".join(lines)
