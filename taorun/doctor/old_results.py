"""Checks what an earlier training has left in the results folder."""

import re
from collections.abc import Iterator
from pathlib import Path

from taorun.findings import Finding
from taorun.journal.state import name_writers
from taorun.journal.store import Store
from taorun.tao.checkpoints import found_by_itself, list_folder, model_files
from taorun.tao.disk import Disk
from taorun.tao.job import Job


def check_other_runs(job: Job) -> Iterator[Finding]:
    folder, listing = job.to_host(job.results), list_folder(job, job.results, Disk(), lambda _: False)
    if folder and listing and listing.files:
        store, start = Store(), found_by_itself(job, listing)
        whose = name_writers(list(store.readable(store.holders(folder))), listing.stamps)
        goes_on = start or job.text(job.network.resume if job.network.resume != job.network.weights else None)
        fate = "resume from them" if goes_on else "overwrite those of the same name"
        message = f"{folder} holds the checkpoints of {whose}, and this job would {fate}"
        yield Finding("results", "warning", message, "for a new experiment, give it another results folder")


def check_obstacles(job: Job) -> Iterator[Finding]:
    """Files there that will stop TAO."""
    network, folder = job.network, job.to_host(job.results)
    for name in (each.name for each in model_files(job, job.results) if each.name.endswith(".tlt")):
        if network.refuses_finished_folder and name == f"weights/{job.text('-n') or 'model'}.tlt":
            if Path(folder or "", name).is_dir():  # release 4 writes a file, and overwrites one
                message = f"{folder}/{name} is there already; TAO stops on that after the last epoch"
                yield Finding("results", "error", message, "give the job another results folder")
        elif (
            network.resumes_from_any_tlt
            and "/" not in name
            and not re.fullmatch(network.checkpoint or "", name)
        ):
            message = f"{folder}/{name} is no checkpoint, and TAO stops when it takes it for one"
            yield Finding("results", "error", message, "move it out of the results folder")
