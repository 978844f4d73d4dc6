"""`taorun demo`: the real supervisor, against the stand-in."""

import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from taorun.cli.common import Parser
from taorun.errors import UsageError
from taorun.options import Given, Options
from taorun.record.store import make_private_folder, records_home
from taorun.record.wording import shell_line
from taorun.standin.scenarios import SCENARIOS
from taorun.supervisor.preparing import catalogue_for, parse_here
from taorun.supervisor.start import masker_for, start_run
from taorun.tao.job import load_job

_DEFAULT = "gpu_oom"


def main(words: Sequence[str], given: Given) -> int:
    parser = Parser("demo")
    parser.add_argument("--list", action="store_true", help="list the scenarios")
    parser.add_argument("scenario", nargs="?", metavar="SCENARIO", help=f"one of {', '.join(SCENARIOS)}")
    arguments = parser.parse_args(words)
    if arguments.list:
        print("\n".join(f"{name:<19}{scenario.title}" for name, scenario in SCENARIOS.items()))
        return 0
    name = arguments.scenario or _DEFAULT
    if name not in SCENARIOS:
        raise UsageError(f'there is no scenario "{name}"; choose from {", ".join(SCENARIOS)}')
    # Without the user's config: a demo should notify nobody.
    options = Options(
        **{"name": f"demo-{name}", "retry_delay": 0, **{k: v for k, v in given.items() if k != "config"}}
    )
    os.environ["TAORUN_HOME"] = str(records_home())  # before HOME becomes the stage's
    argv, env, stage = SCENARIOS[name].prepare(_stage_folder())
    with stage:
        os.environ.update(env)
        job = load_job(parse_here(argv))
        _say(f"demo: {SCENARIOS[name].title}. A stand-in plays TAO and its GPUs.")
        _say("$ " + shell_line(masker_for(job, options).words(["taorun", *argv])))
        exit_status = start_run(job, options, catalogue_for(options), watch_gpus=False)
    if arguments.scenario is None:
        _say(f"more scenarios: taorun demo {' | '.join(each for each in SCENARIOS if each != name)}")
    return exit_status


def _stage_folder() -> Path:
    """Kept, so that the paths in the summary can be looked at."""
    folder = records_home() / "demo"
    try:
        make_private_folder(folder)
        return Path(tempfile.mkdtemp(prefix="", dir=folder))
    except OSError:
        return Path(tempfile.mkdtemp(prefix="taorun-demo-"))


def _say(text: str) -> None:
    print(f"taorun: {text}", file=sys.stderr, flush=True)
