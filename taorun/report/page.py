"""A run or a sweep as one HTML file that asks the network for nothing."""

import base64
import hashlib
from importlib.resources import files
from importlib.util import find_spec
from typing import Any

from markupsafe import Markup

from taorun.journal.state import Run
from taorun.journal.steps import main_step, step_number
from taorun.journal.sweep import Ranking
from taorun.report import excerpts, wording
from taorun.report.answers import comparison_answers, run_answers, sweep_answers
from taorun.report.comparison import Comparison
from taorun.report.excerpts import attempt_diffs
from taorun.report.score_notes import score_name
from taorun.report.script_summary import step_news
from taorun.report.series import spans
from taorun.report.summary import subject
from taorun.report.wording import duration, local_time, plain, shell_line
from taorun.version import __version__

SIGNATURE = '<meta name="generator" content="taorun'
HOW_TO_GET_PLOTS = (
    "plots need matplotlib: install taorun with its extra \"report\", as in pip install '.[report]'"
)
_MOST_ATTEMPTS = 40


def can_plot() -> bool:
    return find_spec("matplotlib") is not None


def run_page(run: Run) -> str:
    drawings, job = None, main_step(run.steps) or run
    if can_plot():
        from taorun.report.plots import plot_run

        drawings = plot_run(job)
    befores = [None, *run.attempts]
    sections = [
        {"attempt": attempt, "took": duration(end - start), "before": before}
        for attempt, before, (start, end) in zip(run.attempts, befores, spans(job), strict=False)
    ]
    steps = {
        f"Step {step_number(each.id)}": f"{each.network} {each.action} {step_news(each)}"
        for each in run.steps
    }
    unfinished = next((each for each in run.steps if each.outcome != "succeeded"), run)
    return render(
        "run.html",
        run=run,
        title=subject(run) if run.is_script else run.network,
        steps=steps,
        score_name=score_name(run),
        unfinished=unfinished,
        answers=run_answers(run),
        drawings=drawings,
        sections=sections[-_MOST_ATTEMPTS:],
    )


def sweep_page(sweep: Ranking) -> str:
    drawings = None
    if can_plot():
        from taorun.report.plots import plot_sweep

        drawings = plot_sweep(sweep)
    return render("sweep.html", sweep=sweep, answers=sweep_answers(sweep), drawings=drawings)


def comparison_page(comparison: Comparison) -> str:
    drawings, most_curves = None, 0
    if can_plot():
        from taorun.report.plots import MOST_CURVES, plot_curves

        drawings, most_curves = plot_curves(comparison.jobs), MOST_CURVES
    return render(
        "comparison.html",
        comparison=comparison,
        leaders=comparison.leaders,
        answers=comparison_answers(comparison),
        drawings=drawings,
        most_curves=most_curves,
    )


def render(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined  # each step of a script would pay for it

    environment = Environment(
        loader=PackageLoader("taorun.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = _asset("sort.js")
    environment.globals.update(
        attempt_diffs=attempt_diffs,
        excerpts=excerpts,
        local_time=local_time,
        shell_line=shell_line,
        wording=wording,
        how_to_get_plots=HOW_TO_GET_PLOTS,
        version=__version__,
        style=_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return plain(environment.get_template(template).render(values))


def _asset(name: str) -> Markup:
    return Markup((files("taorun.report") / "templates" / name).read_text(encoding="utf-8"))
