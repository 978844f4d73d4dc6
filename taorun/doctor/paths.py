"""The spec, what it and the command name, and the results folder: all as the job will see them."""

import os
from collections.abc import Iterator
from pathlib import Path

from taorun.doctor.finding import Finding
from taorun.doctor.inputs import Input, inputs_of
from taorun.doctor.lookup import Presence, follow_links, look_up
from taorun.tao.job import Job
from taorun.tao.layers import Container, Script
from taorun.tao.shell import ASSIGNMENT, is_unresolved, simple_commands


def check_spec(job: Job) -> Iterator[Finding]:
    typed = job.text("-e")
    if job.command.trouble:
        yield Finding("spec", "unknown", "cannot be found without the mounts", "see the finding on mounts")
    elif not typed:
        yield Finding("spec", "warning", "the command names no spec", "give -e SPEC")
    elif (path := _absolute(job, typed)) is None:
        yield Finding("spec", "unknown", str(job.trouble), "give its whole path")
    elif trouble := _check_input(job, Input("-e", path, None), "spec"):
        yield trouble
    elif job.trouble:  # TAO's own parser has the last word
        yield Finding("spec", "warning", job.trouble, "correct it; taorun cannot adjust what it cannot read")
    else:
        yield Finding("spec", "ok", str(job.spec_path))


def check_inputs(job: Job) -> Iterator[Finding]:
    if job.command.trouble:
        return
    inputs = {each.path: each for each in inputs_of(job)}.values()
    troubles = [trouble for each in inputs if (trouble := _check_input(job, each, "paths"))]
    yield from troubles
    if found := len(inputs) - len(troubles):
        yield Finding("paths", "ok", f"found {found} of the {len(inputs)} that training reads")


def check_results(job: Job) -> Iterator[Finding]:
    if job.command.trouble or not (path := _absolute(job, job.results or "")):
        return
    if look_up(job.site, follow_links(job.site, path)) is not Presence.UNMOUNTED:
        yield Finding("results", "ok", str(job.to_host(path) or path))
        return
    container = job.command.layer(Container)
    is_kept = container is not None and not container.run.is_on("--rm")
    fate = "stay inside the container" if is_kept else "vanish with the container"
    message = f"the results folder {path} is outside every mount, so the model would {fate}"
    yield Finding("results", "warning" if is_kept else "error", message, _use_a_mount(job, path))


def _check_input(job: Job, wanted: Input, check: str) -> Finding | None:
    path = follow_links(job.site, wanted.path)
    place = f"{wanted.setting}, line {wanted.line}" if wanted.line else wanted.setting
    subject = f"{wanted.path} ({place})" + (f", a link to {path}," if path != wanted.path else "")
    match look_up(job.site, path, as_prefix=wanted.may_be_prefix):
        case Presence.THERE:
            return None
        case Presence.MISSING if _has_prelude(job):
            return Finding(
                check, "unknown", f"{subject} is not there yet", "be sure that the script makes it"
            )
        case Presence.MISSING:
            on_host = f": the host has no {job.to_host(path)}" if job.site.in_container else ""
            return Finding(
                check, "error", f"{subject} is not there{on_host}", "correct the path, or put it there"
            )
        case Presence.HIDDEN:
            return Finding(
                check, "unknown", f"{subject} is where taorun cannot look", "look from a container"
            )
        case Presence.UNMOUNTED if job.site.from_host(Path(path)):
            return Finding(check, "error", f"{subject} is a path of the host's", _use_a_mount(job, path))
        case Presence.UNMOUNTED:
            message = f"{subject} is outside every mount, so only the image could hold it"
            return Finding(check, "warning", message, _use_a_mount(job, path))


def _has_prelude(job: Job) -> bool:
    """Whether a script runs something, such as `dataset_convert`, before it trains."""
    heads = [layer.head for layer in job.command.layers if isinstance(layer, Script)]
    programs = [tokens[0].spelling for head in heads for tokens in simple_commands(head)]
    return any(each not in ("cd", "export", "set") and not ASSIGNMENT.match(each) for each in programs)


def _use_a_mount(job: Job, path: str) -> str:
    if inside := job.site.from_host(Path(path)):
        return f"write {inside}, as the container sees it"
    destinations = [mount.destination for mount in job.site.mounts or ()]
    return "mount its folder" + (f", or use a path under {' or '.join(destinations)}" if destinations else "")


def _absolute(job: Job, path: str) -> str | None:
    if not path or is_unresolved(path) or not (path.startswith("/") or job.site.cwd):
        return None
    return os.path.normpath(Path(job.site.cwd or "/", path))
