"""`taorun compare`: the settings in which runs differ, beside their scores."""

import shutil
from collections.abc import Sequence

from taorun.cli.common import Parser, print_json
from taorun.config import Given
from taorun.records.compared import comparison_of
from taorun.records.find import find_run_or_sweep
from taorun.report.comparison_table import comparison_table


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("compare")
    parser.epilog = "taorun report RUN RUN... draws their curves."
    parser.add_json()
    parser.add_argument(
        "subjects",
        nargs="+",
        metavar="RUN",
        help="a name, an id or its first characters; a sweep stands for its trials",
    )
    arguments = parser.parse_intermixed_args(words)
    comparison = comparison_of(list(map(find_run_or_sweep, arguments.subjects)))
    if arguments.json:
        print_json(comparison.to_json())
    else:
        print(comparison_table(comparison, shutil.get_terminal_size().columns))
    return 0
