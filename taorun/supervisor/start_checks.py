"""The checks of a supervised start. Reading the data takes a while, so another process does it."""

import os
from collections.abc import Iterable, Sequence
from functools import partial

from taorun.doctor.checks import quick_findings
from taorun.doctor.engine import engine_is_remote
from taorun.doctor.paths import check_mounts, check_spec
from taorun.doctor.release import release_of
from taorun.errors import UsageError, reason_of
from taorun.findings import Finding, Status
from taorun.host.gpus import Nvml
from taorun.host.worker import Send, Worker
from taorun.releases import Version
from taorun.runtime.base import RuntimeInfo
from taorun.supervisor.request import RunRequest
from taorun.tao.job import load_job
from taorun.tao.site import Site

PATIENCE = 10.0  # seconds, for whoever would like their findings before it goes on
_MOST_LINES = 8  # a data set that is not there must not bury the job's first lines


class ContentChecks:
    """Checks a job's spec, models and data beside the job. A fault in it only loses findings."""

    def __init__(self, request: RunRequest, *, is_full: bool = False) -> None:
        command, job = request.command, request.job
        words, spec = (*command.inner[:2], *job.arguments.words), job.spec.data if job.spec else None
        self._has_failed = False
        self._failure: Status = "error" if request.options.strict else "warning"
        check = partial(_check, words, job.site, spec, command.info, release_of(command), is_full)
        self._worker = Worker(check)

    @property
    def has_ended(self) -> bool:
        return self._worker.has_ended

    def take(self) -> list[Finding]:
        """The warnings and errors since the last call."""
        has_died, messages = self._worker.process.poll(), self._worker.messages()
        findings = [each for each in messages if isinstance(each, Finding) and each.is_fault]
        if not self._has_failed and (has_died or any(isinstance(each, Exception) for each in messages)):
            self._has_failed = True
            findings.append(Finding("data", self._failure, "the checks ended early", "run taorun doctor"))
        return findings

    def wait(self) -> list[Finding]:
        self._worker.process.wait()
        return self.take()

    def close(self) -> None:
        self._worker.process.kill()
        self._worker.close()


def start_content_checks(request: RunRequest, *, is_full: bool = False) -> ContentChecks | None:
    options = request.options
    is_wanted = request.job.trains and (options.strict or not options.skip_checks)
    if not is_wanted or engine_is_remote(request.command):
        return None
    try:
        return ContentChecks(request, is_full=is_full)
    except Exception as error:  # whatever fails here, the run goes on, unless it was to be checked first
        if options.strict:
            raise UsageError(f"--strict cannot run the checks: {reason_of(error)}") from None
        return None


def refuse_on_errors(request: RunRequest, contents: Iterable[Finding]) -> None:
    """For --strict."""
    command, job, nvml = request.command, request.job, Nvml(enabled=request.watches_gpus)
    findings = [*quick_findings(command, job, nvml.read(), nvml.driver), *contents]
    if job.trouble and not engine_is_remote(command):
        findings += [*check_mounts(command), *check_spec(job, command.info)]
    if errors := [each for each in dict.fromkeys(findings) if each.status == "error"]:
        lines = ["--strict starts nothing, since the checks found errors:", *lines_for(errors)]
        raise UsageError(request.masker.text("\n  ".join(lines)))


def lines_for(findings: Sequence[Finding], told: int = 0) -> list[str]:
    """A line for each, the errors first, as long as that does not make too many with those `told` already."""
    room = max(_MOST_LINES - told, 0)
    lines = [str(each) for each in sorted(findings, key=lambda each: each.status != "error")]
    if len(lines) > room and told <= _MOST_LINES:
        return [*lines[:room], "there are more findings; taorun doctor lists them all"]
    return lines[:room]


def _check(
    words: Sequence[str],
    site: Site,
    spec: bytes | None,
    info: RuntimeInfo,
    release: Version | None,
    is_full: bool,
    send: Send,
) -> None:
    from taorun.doctor.contents import Contents  # the supervisor itself has no use for NumPy and Pillow

    os.nice(5)
    for finding in Contents(load_job(words, site, spec), info, release, is_full).findings():
        send(finding)
