"""A first attempt that is not what was typed, since it starts from what worked before."""

from dataclasses import replace

from taorun.record.run import Run
from taorun.supervisor.changes import changes_between
from taorun.supervisor.context import Context
from taorun.tao.plan import Footing, Plan


def with_head_start(context: Context, plan: Plan) -> Context:
    """The context of a first attempt with this plan. Its changes go on record as any retry's do."""
    settings = context.settings
    changes = changes_between(settings, settings.typed, plan)
    if not changes:
        return context

    def record_changes(event: str, run: Run) -> None:
        if event == "attempt_started" and len(run.attempts) == 1:
            context.journal.write("attempt_progressed", changes=changes)

    context.journal.listeners.append(record_changes)
    job = settings.job.with_edits(settings.edits(plan, Footing(settings.job.results)))
    return replace(context, settings=replace(settings, job=job))
