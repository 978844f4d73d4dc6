"""Makes a kind's advice one about this failure, by what the checks, the job and the machine can tell."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from taorun.diagnose import Catalogue, Diagnosis
from taorun.doctor.checks import findings_on_inputs
from taorun.doctor.engine import engine_is_remote
from taorun.doctor.release import release_of
from taorun.findings import Finding
from taorun.host.gpus import Gpu
from taorun.options import OPTIONS
from taorun.releases import driver_advice
from taorun.supervisor.cause import cause_among, fatal_among, is_checked
from taorun.supervisor.clues import clues_of
from taorun.supervisor.context import Context
from taorun.supervisor.spec_advice import batch_advice, where_in_the_spec
from taorun.supervisor.start_checks import PATIENCE, start_content_checks
from taorun.tao.job import Job

# NVIDIA's last driver branch for an architecture, by its compute capability.
_LAST_DRIVER = {2: 390, 3: 470}
_TIME_FOR_EVERY_FILE = 60.0


def advise(context: Context, diagnosis: Diagnosis) -> str:
    """The advice for a supervised attempt that has failed."""
    if option := _misplaced_option(diagnosis):
        return f"{option} is taorun's option, not TAO's. Put it first: taorun {option} ..."
    findings: list[Finding] = []
    if is_checked(diagnosis):
        with suppress(Exception):  # a fault in a check must not cost the attempt its record
            findings.extend(_findings(context, diagnosis))
    sentences = [advice_for(diagnosis, context.job, findings, context.request.catalogue)]
    if diagnosis.kind == "nothing_trained" and (checkpoint := context.run.attempts[-1].resumed_from):
        sentences.append(f"It resumed from {checkpoint}.")
    if diagnosis.kind == "driver" and (driver := driver_advice(context.run.machine.get("image") or "")):
        sentences.append(driver)
    if diagnosis.kind in ("driver", "gpu_arch", "cuda_fault"):
        sentences += _this_machine(list(context.read_gpus().values()), context.nvml.driver)
    return " ".join(sentences)


def advice_for(diagnosis: Diagnosis, job: Job, findings: Sequence[Finding], catalogue: Catalogue) -> str:
    """The finding that explains the failure; or else the kind's advice, with what the spec adds."""
    with suppress(Exception):  # the kind's own advice is better than none
        return " ".join(_sentences(diagnosis, job, findings, catalogue))
    return diagnosis.advice


def may_need_every_file(diagnosis: Diagnosis) -> bool:
    """Whether one file may be at fault, which a sample of the images would miss."""
    return diagnosis.kind in ("corrupt_data", "dataset_format")


def _misplaced_option(diagnosis: Diagnosis) -> str | None:
    """One of taorun's options that was typed after the network's name, and that TAO has refused."""
    refusals = (each.text.partition("unrecognized arguments:")[2] for each in diagnosis.evidence)
    refused = {word.partition("=")[0] for text in refusals for word in text.split()}
    return next((each.spelling for each in OPTIONS if each.spelling in refused), None)


def _sentences(
    diagnosis: Diagnosis, job: Job, findings: Sequence[Finding], catalogue: Catalogue
) -> Iterator[str]:
    clues = clues_of(diagnosis, job)
    cause = cause_among(findings, diagnosis, clues)
    exact = f"{cause}{'' if str(cause).endswith('?') else '.'}" if cause else batch_advice(clues, job)
    is_users_own = any(each.from_user and each.advice == diagnosis.advice for each in catalogue.signatures)
    if is_users_own or not exact:
        yield diagnosis.advice
    if exact:
        yield exact
        return
    if diagnosis.kind == "disk_full":
        yield from _free_space(diagnosis, job)
    elif diagnosis.kind == "permissions" or is_checked(diagnosis):
        yield from _where_the_path_leads(diagnosis, job)
    if is_checked(diagnosis):
        yield from where_in_the_spec(diagnosis, clues, job)
        if other := fatal_among(findings):
            yield f"The checks also found this, which may or may not be the cause: {other}"


def _findings(context: Context, diagnosis: Diagnosis) -> Iterator[Finding]:
    """Those of the start's checks, which may have yet to end, and those that are worth their time now."""
    command, job = context.request.command, context.job
    if engine_is_remote(command):
        return
    context.console.wait(PATIENCE, until=context.follow_checks, every=0.05)
    findings = [*findings_on_inputs(job, command.info, release_of(command)), *context.run.findings]
    yield from findings
    is_explained = cause_among(findings, diagnosis, clues_of(diagnosis, job)) is not None
    # If a sample was too slow, the whole would be too.
    if may_need_every_file(diagnosis) and not is_explained and context.checks is None:
        yield from _check_every_file(context)


def _check_every_file(context: Context) -> list[Finding]:
    if (checks := start_content_checks(context.request, is_full=True)) is None:
        return []
    with closing(checks):
        context.console.say("opening every file of the data, to find the one at fault")
        context.console.wait(_TIME_FOR_EVERY_FILE, until=lambda: checks.has_ended, every=0.05)
        return checks.take()


def _where_the_path_leads(diagnosis: Diagnosis, job: Job) -> Iterator[str]:
    path = diagnosis.details.get("path", "")
    if not path.startswith("/") or not job.site.in_container:
        return
    if host := job.to_host(path):
        yield f"On the host, {path} is {host}."
    elif inside := job.site.from_host(Path(path)):
        yield f"{path} is a host path; the container sees it as {inside}."
    else:
        yield f"No mount holds {path}."


def _free_space(diagnosis: Diagnosis, job: Job) -> Iterator[str]:
    path = job.to_host(diagnosis.details.get("path")) or job.to_host(job.results)
    if path and (folder := next(filter(os.path.isdir, (path, *path.parents)), None)):
        with suppress(OSError):
            yield f"The file system of {folder} has {shutil.disk_usage(folder).free >> 20} MiB free."


def _this_machine(gpus: Sequence[Gpu], driver: str | None) -> Iterator[str]:
    if driver:
        yield f"This machine has driver {driver}" + (
            f" and a {gpus[0].name}." if gpus and gpus[0].name else "."
        )
    if gpus and gpus[0].capability and (last := _LAST_DRIVER.get(gpus[0].capability[0])):
        yield f"That card has no driver past {last}, so you need a newer GPU."
