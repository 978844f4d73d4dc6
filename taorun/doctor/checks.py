"""Every check, in the order in which a job would meet the trouble."""

import shutil
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress

from taorun.doctor import cuda, disk, old_results, paths
from taorun.doctor.engine import check_engine, check_sudo, check_user, engine_is_remote
from taorun.doctor.gpus import check_count, check_memory, gpus_of, no_answer
from taorun.doctor.spec_keys import check_keys
from taorun.doctor.spec_text import check_spec_file
from taorun.errors import HOW_TO_GET_LAUNCHER
from taorun.findings import Finding
from taorun.host.gpus import Gpu, Nvml
from taorun.journal.store import records_home
from taorun.releases import Version
from taorun.runtime.base import RuntimeInfo
from taorun.runtime.command import Command
from taorun.tao.job import Job
from taorun.tao.networks import known_networks


def check_everything(command: Command, job: Job, contents: Iterable[Finding] = ()) -> Iterator[Finding]:
    """What `taorun doctor` finds. For a command that is no job, it checks the machine alone."""
    toolkit = yield from _check_runtimes(command)
    if engine_is_remote(command):
        message = "Docker runs on another machine, whose GPUs and files cannot be seen from here"
        yield Finding("docker", "unknown", message, "run taorun doctor there")
        return
    yield from _check_gpus(command, job, toolkit)
    yield from paths.check_mounts(command)
    if command.trains:
        yield from check_user(job)
        yield from paths.check_spec(job, command.info)
        yield from paths.check_inputs(job, command.info)
        yield from contents
        yield from paths.check_results(job, command.info)
        yield from _check_old_results(command, job, old_results.check_other_runs, old_results.check_obstacles)
        yield from disk.check_shared_memory(job, command.info)
        yield from disk.check_results_disk(job, command.info)
    elif command.is_job:
        yield from paths.check_spec(job, command.info) if job.text("-e") else ()
        yield from paths.check_inputs(job, command.info)
    yield from disk.check_records_disk(records_home())


def quick_findings(
    command: Command, job: Job, gpus: Sequence[Gpu] | None, driver: str | None
) -> list[Finding]:
    """What is surely wrong, and takes no subprocess and no reading of data to find. Never raises."""
    findings: list[Finding] = []
    with suppress(Exception):  # a fault in a check is no reason to keep a job from starting
        findings.extend(_sure_findings(command, job, gpus or (), driver))
    return findings


def findings_on_inputs(job: Job, info: RuntimeInfo, release: Version | None) -> list[Finding]:
    """What is wrong with the spec's file and with the paths, for a job of any action. Never raises."""
    findings: list[Finding] = []
    with suppress(Exception):
        if job.trouble:  # the job's own spec was read, wherever it lies
            findings.extend(each for each in paths.check_spec(job, info) if each.status == "error")
        findings.extend(check_spec_file(job))
        findings.extend(() if job.trains else check_keys(job, release))  # a training's come with its contents
        findings.extend(paths.check_inputs(job, info))
    return findings


def _sure_findings(command: Command, job: Job, gpus: Sequence[Gpu], driver: str | None) -> Iterator[Finding]:
    if engine_is_remote(command):
        return
    used = gpus_of(job, gpus)
    toolkit = cuda.Toolkit() if job.site.in_container else cuda.Toolkit.from_env(job.site.env)
    checks = [
        check_count(job, gpus) if gpus else (),
        cuda.check_driver(toolkit, driver, used) if driver else (),
        cuda.check_architecture(toolkit, used),
        # The supervisor itself tells of a mounts file or a spec that cannot be read.
        () if job.site.trouble else paths.check_mounts(command),
        paths.check_inputs(job, command.info),
        paths.check_results(job, command.info) if job.trains else (),
        _check_old_results(command, job, old_results.check_obstacles),
        disk.check_results_disk(job, command.info),
    ]
    yield from (finding for check in checks for finding in check if finding.status == "error")
    yield from (finding for finding in check_memory(used) if finding.status == "warning")


def _check_old_results(
    command: Command, job: Job, *checks: Callable[[Job], Iterable[Finding]]
) -> Iterator[Finding]:
    if not command.info.removes_files:
        yield from (finding for check in checks for finding in check(job))


def _check_runtimes(command: Command) -> Generator[Finding, None, cuda.Toolkit]:
    """Checks whatever starts the job. Returns what is known of the job's CUDA."""
    image = None
    for runtime in command.runtimes:
        image = (yield from runtime.check_setup(command.info)) or image
    yield from check_sudo(command.info)
    if command.site.in_container:
        return (yield from check_engine(command, image))
    if not command.argv:
        yield from _check_without_launcher(command)
    return cuda.Toolkit.from_env(command.site.env)


def _check_without_launcher(command: Command) -> Iterator[Finding]:
    if network := next(filter(shutil.which, known_networks()), None):
        yield Finding("launcher", "ok", f"none is needed: `{network}` is on PATH, as in a TAO container")
    elif shutil.which("docker"):
        yield Finding(
            "launcher",
            "warning",
            "`tao` is not on PATH, so only taorun docker run works",
            HOW_TO_GET_LAUNCHER,
        )
        yield from check_engine(command, None)
    else:
        yield Finding("launcher", "error", "neither `tao` nor `docker` is on PATH", HOW_TO_GET_LAUNCHER)


def _check_gpus(command: Command, job: Job, toolkit: cuda.Toolkit) -> Iterator[Finding]:
    nvml = Nvml()
    if (gpus := nvml.read()) is None:
        yield no_answer(nvml.why_off or "NVML cannot count the GPUs")
        return
    used = gpus_of(job, gpus) if command.is_job else gpus
    yield from check_count(job, gpus)
    yield from cuda.check_driver(toolkit, nvml.driver, used or gpus)
    yield from cuda.check_architecture(toolkit, used)
    yield from check_memory(used)
