"""Commands for the user to paste, which must still work when the attempt's scratch folder is gone."""

import os
from pathlib import Path

from taorun.masking import PLACEHOLDER
from taorun.record.wording import shell_line
from taorun.supervisor.context import Context
from taorun.supervisor.folders import folder_for_next_run, folder_for_reproduction
from taorun.tao.edit import Edit
from taorun.tao.invocation import Invocation, Layout, derive_spec, invoke, own_layout
from taorun.tao.job import Job
from taorun.tao.layers import Launcher
from taorun.tao.plan import Footing, Plan
from taorun.tao.secrets import MODEL_KEY, key_setting


def without_taorun(context: Context, plan: Plan, footing: Footing, number: int) -> str | None:
    """Reproduces an attempt from copies of its files in the record, in a results folder of its own."""
    job, folder = context.job, f"attempt-{number}"
    if job.command.has_later_commands:
        footing = Footing(job.results)  # its checkpoints are moved aside with the folder
    else:
        footing = footing._replace(results=folder_for_reproduction(job, number))
    # Its spec may name the results folder, and so differ from the attempt's own.
    layout = _in_record(context, f"{folder}/reproduce")._replace(
        mounts_file=_in_record(context, folder).mounts_file
    )
    invocation = _keep(context, context.settings.edits(plan, footing), layout)
    return _line(context, invocation, footing.results) if invocation else None


def next_time(context: Context, plan: Plan, results: str | None) -> str | None:
    """Trains anew, from the working settings. None where the typed command worked."""
    if plan == context.settings.typed:
        return None
    job = context.job
    # In a finished folder TAO refuses to train, trains nothing, or overwrites the model.
    target = job.results if job.command.has_later_commands else folder_for_next_run(job)
    edits = context.settings.edits(plan, Footing(target))
    layout, spec = _in_record(context, "next-time"), derive_spec(job, edits)
    if spec and spec.data != _spec_on_disk(job):
        beside = _beside_results(job, results, context.masker.file(spec.data), layout)
        layout = beside if beside and target != job.results else layout
    invocation = _keep(context, edits, layout)
    if invocation is None:
        return None
    argv = invocation.argv
    if job.command.layer(Launcher) and argv[0] in ("tao", "tlt"):  # taorun takes the launcher's place
        argv = argv[1 + (argv[1] == "model") :]
    return _line(context, invocation._replace(argv=["taorun", *argv]), target)


def _spec_on_disk(job: Job) -> bytes | None:
    try:
        return job.spec_path.read_bytes() if job.spec_path else None
    except OSError:
        return None


def _in_record(context: Context, folder: str) -> Layout:
    return own_layout(context.job, context.journal.folder / folder, context.run.id)


def _keep(context: Context, edits: list[Edit], layout: Layout) -> Invocation | None:
    job, record = context.job, context.journal.folder
    is_rerun = bool(context.run.attempts)
    invocation = invoke(job, edits, layout, is_rerun=is_rerun)
    if layout.spec in invocation.files and (setting := key_setting(job)):
        # The kept spec has its key masked, so the command line must bring it.
        name = setting if job.network.uses_hydra else "-k"
        if not job.arguments.has(name):
            key = context.masker.restore(f"<{MODEL_KEY}>")
            invocation = invoke(
                job, [*edits, Edit("resume", "arguments", name, None, key)], layout, is_rerun=is_rerun
            )
    for path, data in invocation.files.items():
        if path.is_relative_to(record) and not context.journal.keep(str(path.relative_to(record)), data):
            return None
    return invocation


def _line(context: Context, invocation: Invocation, results: str | None) -> str:
    masker, gaps = context.masker, []
    for path, data in invocation.files.items():
        before, after = (
            set(PLACEHOLDER.findall(each.decode(errors="replace"))) for each in (data, masker.file(data))
        )
        # The command brings the key itself; a further one stands within a path or a name.
        is_brought = masker.file(data).count(f"<{MODEL_KEY}>".encode()) <= bool(key_setting(context.job))
        gaps += [
            f"<{name}> in {path}" for name in sorted(after - before - ({MODEL_KEY} if is_brought else set()))
        ]
    line = shell_line(masker.words(invocation.argv), masker.value(invocation.env))
    chores = [f"fill in {', '.join(gaps)}"] if gaps else []
    if results and context.job.command.has_later_commands:  # they may name that folder, so it stays
        chores.append(f"move {shell_line(masker.words([context.host_path(results) or results]))} aside")
    return f"{line}  # first {', and '.join(chores)}" if chores else line


def _beside_results(job: Job, results: str | None, spec: bytes, layout: Layout) -> Layout | None:
    """There the job sees the spec through the user's own mounts, and it outlives the record."""
    folder = job.to_host(results)
    if folder is None or job.spec_path is None:
        return None
    for number in ("", *(f"-{number}" for number in range(2, 100))):
        path = folder / f"{job.spec_path.stem}.taorun{number}{job.spec_path.suffix}"
        try:
            if not os.path.lexists(path):
                with path.open("xb") as file:
                    file.write(spec)
            elif path.read_bytes() != spec:
                continue
        except OSError:
            return None
        return layout._replace(spec=path, spec_inside=str(Path(results or "", path.name)), mount=None)
    return None
