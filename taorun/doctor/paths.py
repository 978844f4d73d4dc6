"""Checks the mounts, the spec, the paths that it names and the results folder, as the job will see them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from taorun.doctor.inputs import Input, Presence, follow_links, inputs_of, look_up, presence
from taorun.doctor.near_paths import nearest_path
from taorun.findings import Finding, Status
from taorun.runtime.base import RuntimeInfo
from taorun.runtime.command import Command
from taorun.tao.job import Job
from taorun.tao.site import Mount, is_unresolved


def check_mounts(command: Command) -> Iterator[Finding]:
    site, info = command.site, command.info
    if site.trouble:
        is_roots = info.uses_sudo and "Permission denied" in site.trouble
        fix = "run taorun doctor as root" if is_roots else "correct that file"
        yield Finding("mounts", "unknown" if is_roots else "error", site.trouble, fix)
    elif site.mounts is not None:
        troubles = list(_check_sources(site.mounts, info))
        troubles += [finding for runtime in command.runtimes for finding in runtime.check_config()]
        listed = ", ".join(f"{each.source or 'a volume'} as {each.destination}" for each in site.mounts)
        yield from troubles or [Finding("mounts", "ok", listed)]


def check_spec(job: Job, info: RuntimeInfo) -> Iterator[Finding]:
    typed = job.text("-e")
    if job.site.trouble:
        yield Finding("spec", "unknown", "cannot be found without the mounts", "correct the mounts first")
    elif not typed:
        yield Finding("spec", "warning", "the command names no spec", "give -e SPEC")
    elif (path := _absolute(job, typed)) is None:
        yield Finding("spec", "unknown", str(job.trouble), "give its absolute path")
    elif trouble := _check_input(job, info, Input("-e", path, None), "spec"):
        yield trouble
    elif job.has_syntax_error and not info.has_earlier_commands:
        yield Finding("spec", "error", str(job.trouble), "correct that line, or one above it")
    elif job.trouble:  # beyond taorun's limits, which are not TAO's
        yield Finding("spec", "warning", job.trouble, "correct it; taorun cannot adjust what it cannot read")
    else:
        yield Finding("spec", "ok", str(job.spec_path))


def check_inputs(job: Job, info: RuntimeInfo) -> Iterator[Finding]:
    if job.site.trouble:
        return
    inputs = {each.path: each for each in inputs_of(job)}.values()
    troubles = [trouble for each in inputs if (trouble := _check_input(job, info, each, "paths"))]
    yield from troubles
    if found := len(inputs) - len(troubles):
        reader = "training" if job.trains else job.action
        yield Finding("paths", "ok", f"found {found} of the {len(inputs)} paths that {reader} reads")


def check_results(job: Job, info: RuntimeInfo) -> Iterator[Finding]:
    if job.site.trouble or not (path := _absolute(job, job.results or "")):
        return
    if look_up(job.site, follow_links(job.site, path)) is not Presence.UNMOUNTED:
        yield Finding("results", "ok", str(job.to_host(path) or path))
        return
    fate = "stay inside the container" if info.keeps_container else "vanish with the container"
    message = f"the results folder {path} is outside every mount, so the model would {fate}"
    yield Finding("results", "warning" if info.keeps_container else "error", message, _use_a_mount(job, path))


def _check_sources(mounts: Sequence[Mount], info: RuntimeInfo) -> Iterator[Finding]:
    if not mounts:
        message = "the container gets none of your folders"
        yield Finding("mounts", "warning", message, f"list them {info.where_to_mount}")
    # What does not refuse a missing folder mounts a new, empty one of root's.
    status: Status = "error" if info.refuses_missing_mounts else "warning"
    for mount in mounts:
        if mount.source and presence(mount.source) is Presence.MISSING:
            message = f"{mount.source}, to be mounted as {mount.destination}, does not exist"
            yield Finding("mounts", status, message, f"create it, or correct it {info.where_to_mount}")


def _check_input(job: Job, info: RuntimeInfo, wanted: Input, check: str) -> Finding | None:
    path = follow_links(job.site, wanted.path)
    place = f"{wanted.setting}, line {wanted.line}" if wanted.line else wanted.setting
    subject = f"{wanted.path} ({place})" + (f", a link to {path}," if path != wanted.path else "")
    match look_up(job.site, path, as_prefix=wanted.may_be_prefix):
        case Presence.THERE:
            return None
        case Presence.MISSING if info.has_earlier_commands:
            return Finding(
                check, "unknown", f"{subject} is not there yet", "make sure that the script creates it"
            )
        case Presence.MISSING:
            has_two_names = job.site.in_container and str(job.to_host(path)) != path
            on_host = f": the host has no {job.to_host(path)}" if has_two_names else ""
            meant = nearest_path(job.site, path)
            fix = f"did you mean {meant}?" if meant else "correct the path, or create what is missing"
            return Finding(check, "error", f"{subject} is not there{on_host}", fix)
        case Presence.HIDDEN:
            return Finding(
                check,
                "unknown",
                f"{subject} is in a folder or volume that taorun cannot read",
                "check it from inside a container",
            )
        case Presence.UNMOUNTED if job.site.from_host(Path(path)):
            return Finding(
                check,
                "error",
                f"{subject} is a host path, and the container knows it by another name",
                _use_a_mount(job, path),
            )
        case Presence.UNMOUNTED:
            message = f"{subject} is outside every mount, so it must be built into the container to be found"
            meant = nearest_path(job.site, path)
            return Finding(
                check, "warning", message, f"did you mean {meant}?" if meant else _use_a_mount(job, path)
            )


def _use_a_mount(job: Job, path: str) -> str:
    if inside := job.site.from_host(Path(path)):
        return f"write {inside}, as the container sees it"
    destinations = [mount.destination for mount in job.site.mounts or ()]
    return "mount its folder" + (f", or use a path under {' or '.join(destinations)}" if destinations else "")


def _absolute(job: Job, path: str) -> str | None:
    if not path or is_unresolved(path) or not (path.startswith("/") or job.site.cwd):
        return None
    return os.path.normpath(Path(job.site.cwd or "/", path))
