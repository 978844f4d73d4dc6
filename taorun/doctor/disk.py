"""Checks the room on disk and in shared memory."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from taorun.findings import Finding, Status, size_text
from taorun.runtime.base import RuntimeInfo
from taorun.tao.job import Job

_FULL_DISK = 100 << 20  # hardly a checkpoint
_TIGHT_DISK = 10 << 30
_TIGHT_SHM = 1 << 30


def check_results_disk(job: Job, info: RuntimeInfo) -> Iterator[Finding]:
    if not (results := job.to_host(job.results)):
        return
    folder = _nearest_folder(results)
    free = shutil.disk_usage(folder).free
    message = f"{size_text(free)} free for results in {results}"
    # A container's user is usually root, whom only a read-only disk stops.
    may_be_root = job.site.in_container or info.uses_sudo
    if os.statvfs(folder).f_flag & os.ST_RDONLY or not (may_be_root or os.access(folder, os.W_OK)):
        yield Finding("disk", "error", f"the job cannot write to {folder}", "choose another results folder")
    elif free < _TIGHT_DISK and shutil.disk_usage(folder).total:  # some network file systems tell no size
        status: Status = "error" if free < _FULL_DISK else "warning"
        yield Finding("disk", status, f"only {message}", "make room, or choose another results folder")
    else:
        yield Finding("disk", "ok", message)


def check_records_disk(records: Path) -> Iterator[Finding]:
    folder = _nearest_folder(records)
    free = shutil.disk_usage(folder).free
    if free < _FULL_DISK or not os.access(folder, os.W_OK):
        message = f"no record can be kept in {records}, which is full or read-only"
        yield Finding("disk", "warning", message, "run taorun runs --prune, or set TAORUN_HOME")
    else:
        yield Finding("disk", "ok", f"{size_text(free)} free for records in {records}")


def check_shared_memory(job: Job, info: RuntimeInfo) -> Iterator[Finding]:
    typed = job.plan
    if job.site.trouble:
        return
    size = typed.shm_bytes or shutil.disk_usage("/dev/shm").total
    has_loaders = job.network.framework == "pytorch" and typed.workers != 0
    users = "PyTorch's data loaders" if has_loaders else "several GPUs" if len(typed.gpus) > 1 else None
    if size >= _TIGHT_SHM or not users:
        yield Finding("shm", "ok", f"{size_text(size)} of shared memory")
        return
    yield Finding("shm", "warning", f"{size_text(size)} of shared memory is little for {users}", info.shm_fix)


def _nearest_folder(path: Path) -> Path:
    return next(filter(os.path.isdir, (path, *path.absolute().parents)))
