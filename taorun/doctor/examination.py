"""Every check, in the order in which a job would meet the trouble."""

import shutil
from collections.abc import Generator, Iterator

from taorun.doctor import cuda, gpus, mounts, paths, space
from taorun.doctor.docker import check_docker, check_sudo
from taorun.doctor.finding import Finding
from taorun.doctor.launcher import INSTALL, check_launcher
from taorun.doctor.whereabouts import engine_is_remote
from taorun.host.nvml import Nvml
from taorun.record.store import records_home
from taorun.tao.command import Command
from taorun.tao.job import Job
from taorun.tao.layers import Container, Launcher
from taorun.tao.networks import known_networks
from taorun.tao.settings import Settings, read_settings


def examine(job: Job) -> Iterator[Finding]:
    """A job that does not train stands for the machine alone."""
    command, settings = job.command, read_settings(job)
    toolkit = yield from _check_way_in(command)
    if engine_is_remote(command):
        message = "the engine is on another machine, whose GPUs and files cannot be seen from here"
        yield Finding("docker", "unknown", message, "run taorun doctor there")
        return
    yield from _check_gpus(settings, toolkit)
    yield from mounts.check_mounts(command)
    if command.trains:
        yield from paths.check_spec(job)
        yield from paths.check_inputs(job)
        yield from paths.check_results(job)
        yield from space.check_shared_memory(settings)
        yield from space.check_results_disk(job)
    yield from space.check_records_disk(records_home())


def _check_way_in(command: Command) -> Generator[Finding, None, cuda.Toolkit]:
    launcher, container = command.layer(Launcher), command.layer(Container)
    image = container.run.image if container else None
    if launcher and not container:
        image = yield from check_launcher(command, launcher)
    yield from check_sudo(command)
    if command.site.in_container:
        return (yield from check_docker(command, image))
    if not command.argv:
        yield from _check_without_launcher(command)
    return cuda.Toolkit.from_env(command.site.env)


def _check_without_launcher(command: Command) -> Iterator[Finding]:
    if network := next(filter(shutil.which, known_networks()), None):
        yield Finding("launcher", "ok", f"none is needed: `{network}` is on PATH, as in a TAO container")
    elif shutil.which("docker"):
        yield Finding("launcher", "warning", "`tao` is not on PATH, so only taorun docker run works", INSTALL)
        yield from check_docker(command, None)
    else:
        yield Finding("launcher", "error", "neither `tao` nor `docker` is on PATH", INSTALL)


def _check_gpus(settings: Settings, toolkit: cuda.Toolkit) -> Iterator[Finding]:
    nvml = Nvml()
    if (cards := nvml.read()) is None:
        yield gpus.no_answer(nvml.why_off or "NVML cannot count them")
        return
    used = gpus.cards_of(settings, cards) if settings.job.command.trains else cards
    yield from gpus.check_count(settings, cards)
    yield from cuda.check_driver(toolkit, nvml.driver, used or cards)
    yield from cuda.check_architecture(toolkit, used)
    yield from gpus.check_memory(used)
