"""Finds in seconds what would otherwise end a job minutes in. Starts no container and writes nothing."""

from collections.abc import Iterator
from contextlib import suppress

from taorun.doctor import cuda, gpus, mounts, paths, space
from taorun.doctor.finding import Finding
from taorun.doctor.whereabouts import engine_is_remote
from taorun.host.nvml import Card
from taorun.tao.settings import Settings

_MOST_WARNINGS = 5  # a data set that is not there must not bury the job's first lines


def cheap_warnings(settings: Settings, cards: list[Card] | None, driver: str | None) -> list[str]:
    """What is surely wrong and takes no subprocess to find, a line each. Unmasked; never raises."""
    lines: list[str] = []
    with suppress(Exception):  # a fault in a check is no reason to keep a job from starting
        for finding in _sure_findings(settings, cards, driver):
            lines.append(f"{finding.message}; {finding.fix}")
    if len(lines) > _MOST_WARNINGS:
        lines[_MOST_WARNINGS - 1 :] = [f"{len(lines) - _MOST_WARNINGS + 1} more; taorun doctor lists them"]
    return lines


def _sure_findings(settings: Settings, cards: list[Card] | None, driver: str | None) -> Iterator[Finding]:
    job = settings.job
    if engine_is_remote(job.command):
        return
    used = gpus.cards_of(settings, cards or [])
    toolkit = cuda.Toolkit() if job.site.in_container else cuda.Toolkit.from_env(job.site.env)
    checks = [
        gpus.check_count(settings, cards) if cards else (),
        cuda.check_driver(toolkit, driver, used) if driver else (),
        cuda.check_architecture(toolkit, used),
        # The supervisor itself tells of a mounts file or a spec that cannot be read.
        () if job.command.trouble else mounts.check_mounts(job.command),
        paths.check_inputs(job),
        paths.check_results(job),
        space.check_results_disk(job),
    ]
    yield from (finding for check in checks for finding in check if finding.status == "error")
    yield from (finding for finding in gpus.check_memory(used) if finding.status == "warning")
