"""`--dry-run`: the command, and each failure's ladder for this very job."""

import json
from collections.abc import Iterator

from taorun.diagnose import Catalogue
from taorun.options import Options
from taorun.record.summary import change_text
from taorun.record.wording import plain, shell_line
from taorun.remedy.decide import ladders
from taorun.remedy.steps import STEPS
from taorun.remedy.values import Start, Tried
from taorun.supervisor.changes import changes_between
from taorun.supervisor.facts import job_facts
from taorun.supervisor.pins import decide_around_pins
from taorun.supervisor.start import describe_trouble, masker_for
from taorun.tao.job import Job
from taorun.tao.settings import Settings, read_settings


def describe(job: Job, options: Options, catalogue: Catalogue) -> str:
    settings, masker = read_settings(job, options.raw_data), masker_for(job, options)
    lines = [shell_line(masker.words(job.command.argv)), ""]
    if job.presets:
        lines += [*(f"set: {each.setting} = {json.dumps(each.new)}" for each in job.presets), ""]
    lines += [f"{trouble}.", ""] if (trouble := describe_trouble(settings)) else []
    retried = [name for name, kind in catalogue.kinds.items() if kind.action == "retry" and name in ladders()]
    retried.remove("resume_failed")  # no failure of the job as typed
    for kind in retried:
        lines += [f"{kind}: {catalogue.kinds[kind].title}", *_ladder(kind, settings, options)]
    lines += ["", "Any other failure gets one attempt and advice (taorun explain --kinds)."]
    return plain(masker.text("\n".join(lines)))


def _ladder(kind: str, settings: Settings, options: Options) -> Iterator[str]:
    """What `decide` would do if every attempt failed in this way."""
    facts = job_facts(settings)
    history = [Tried(settings.typed, "failed", kind)]
    skipped: dict[str, str] = {}
    while isinstance(decision := decide_around_pins(settings, history, facts, options), Start):
        changes = [change_text(each) for each in changes_between(settings, history[-1].plan, decision.plan)]
        for index, text in enumerate(changes or [STEPS[decision.step or "again"].title]):
            yield f"  {'' if index else f'attempt {len(history) + 1}':<11}{text}"
        skipped.update(decision.skipped)
        history.append(Tried(decision.plan, "failed", kind, decision.step))
    skipped.update(getattr(decision, "skipped", {}))
    yield from (f"  not tried  {remedy}: {reason}" for remedy, reason in skipped.items())
    if len(history) == 1 and not skipped:
        yield "  no remedy applies to this job"
