"""The command that starts from the working settings."""

import os
from dataclasses import replace
from pathlib import Path

from taorun.masking import PLACEHOLDER
from taorun.record.summary import shell_line
from taorun.supervisor.context import Context
from taorun.tao.edit import Edit
from taorun.tao.invocation import Layout, derive_spec, invoke, own_layout
from taorun.tao.job import Job
from taorun.tao.layers import Launcher
from taorun.tao.plan import Footing, Plan
from taorun.tao.secrets import MODEL_KEY, key_setting


def next_time(context: Context, plan: Plan, results: str | None) -> str | None:
    """None where the typed command worked."""
    job, masker = context.job, context.masker
    if plan == context.settings.typed:
        return None
    edits = context.settings.edits(plan, Footing(results))
    layout = own_layout(job, context.journal.folder / "next-time", f"/taorun/{context.run.id}")
    spec = derive_spec(job, edits)
    if spec and spec != job.spec:
        kept = masker.file(spec.data)
        if kept != spec.data and (setting := key_setting(job)):  # the kept copy has no key
            on_command_line = setting if job.network.uses_hydra else "-k"
            edits.append(Edit("resume", "arguments", on_command_line, None, masker.restore(f"<{MODEL_KEY}>")))
        layout = _beside_results(job, results, kept, layout) or layout
    invocation, to_fill_in = invoke(job, edits, layout), []
    for path, data in invocation.files.items():
        record = context.journal.folder
        if path.is_relative_to(record) and not context.journal.keep(str(path.relative_to(record)), data):
            return None
        names = set(PLACEHOLDER.findall(masker.file(data).decode(errors="replace"))) - {MODEL_KEY}
        to_fill_in += [f"<{name}> in {path}" for name in sorted(names) if f"<{name}>".encode() not in data]
    argv = invocation.argv
    launcher = job.command.layer(Launcher)
    if launcher and argv[0] in ("tao", "tlt"):  # taorun takes the launcher's place
        argv = argv[1 + (argv[1] == "model") :]
    line = shell_line(masker.words(["taorun", *argv]), masker.value(invocation.env))
    return line + (f"  # first fill in {', '.join(to_fill_in)}" if to_fill_in else "")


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
        return replace(layout, spec=path, spec_inside=str(Path(results or "", path.name)), mount=None)
    return None
