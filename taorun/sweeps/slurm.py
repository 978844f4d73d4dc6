"""Trials as Slurm jobs, through submitit."""

import os
import pickle
import shutil
import subprocess
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from taorun.errors import UsageError
from taorun.sweeps.design import Design
from taorun.sweeps.ledger import Ledger, Trial
from taorun.sweeps.node import ORDER_VARIABLE, NodeJob, pack
from taorun.sweeps.resources import Resources
from taorun.sweeps.roles import Ending, Source
from taorun.sweeps.standings import read_run
from taorun.sweeps.trial import Order

Job = submitit.Job[Any]
_LARGEST_ARRAY = 1000  # within Slurm's default MaxArraySize
_SEARCHES_AT_ONCE = 4  # more would leave the search nothing to learn from
_LONGEST_NOTICE = 120  # seconds before the time limit, for the trial to stop in
_SHORTEST_POLL, _LONGEST_POLL = 1.0, 30.0  # the controller serves the whole cluster


class SlurmPool:
    def __init__(self, design: Design, order: Order, ledger: Ledger, resources: Resources) -> None:
        self._ledger, self._is_local = ledger, resources.is_local
        self._name, self._folder = f"taorun-{ledger.id}", ledger.folder / "slurm"
        self._executor = self._make_executor(design, resources)
        self._at_once = None  # an array has Slurm keep count
        if design.definition.search or self._is_local:
            self._at_once = resources.at_once or (1 if self._is_local else _SEARCHES_AT_ONCE)
        self._jobs: dict[str, tuple[Trial, Job]] = {}
        self._polled_at, self._poll_every = 0.0, _SHORTEST_POLL
        os.environ[ORDER_VARIABLE] = pack(order)

    @property
    def running(self) -> list[Trial]:
        return [trial for trial, _ in self._jobs.values()]

    @property
    def is_idle(self) -> bool:
        return not self._jobs

    def recover(self, source: Source, unfinished: list[Trial]) -> None:
        """Jobs outlive a killed sweep, which takes them up again."""
        if self._is_local or not self._ledger.jobs:
            return
        if (queued := self._queued()) is None:
            raise UsageError("squeue does not answer, so the sweep's earlier jobs cannot be found; try again")
        wanted = {trial.id for trial in self._ledger.trials}
        if dropped := [
            job for each, job in self._ledger.jobs.items() if each not in wanted and job in queued
        ]:
            _ask_slurm("scancel", *dropped)  # nothing would ever follow or cancel them
        for trial in unfinished:
            if (job_id := self._ledger.jobs.get(trial.id, "")) in queued:
                source.claim(trial)
                self._jobs[trial.id] = trial, submitit.SlurmJob(self._folder, job_id)

    def fill(self, source: Source) -> Iterator[Trial]:
        room = self._at_once - len(self._jobs) if self._at_once else 0 if self._jobs else _LARGEST_ARRAY
        trials = list(islice(iter(source.take, None), max(0, min(room, _LARGEST_ARRAY))))
        if not trials:
            return
        try:
            jobs = self._executor.submit_array([NodeJob(trial) for trial in trials])
        except (FailedJobError, OSError) as error:
            raise UsageError(f"Slurm refuses the jobs: {' '.join(str(error).split())}") from None
        self._jobs |= {trial.id: (trial, job) for trial, job in zip(trials, jobs, strict=True)}
        self._ledger.write(
            "trials_submitted", jobs={each.id: self._jobs[each.id][1].job_id for each in trials}
        )
        yield from trials

    def collect(self) -> list[Ending]:
        endings = [Ending(trial, _trouble(trial, job)) for trial, job in self._gone()]
        for ending in endings:
            del self._jobs[ending.trial.id]
        return endings

    def cancel(self, trials: Collection[Trial]) -> None:
        jobs = [self._jobs[trial.id][1] for trial in trials]
        self._poll_every = _SHORTEST_POLL
        if self._is_local:
            for job in jobs:
                job.cancel()
        elif jobs:
            _ask_slurm("scancel", *(job.job_id for job in jobs))

    def retire_gpus(self, trial: Trial) -> bool:
        return True  # Slurm chooses the nodes

    def _make_executor(self, design: Design, resources: Resources) -> submitit.Executor:
        gpus = design.most_gpus if resources.gpus is None else resources.gpus
        if 0 < gpus < design.most_gpus:
            raise UsageError(f"gpus in [slurm] is {gpus}, but a trial needs {design.most_gpus}")
        common = {"setup": resources.setup, "signal_delay_s": min(_LONGEST_NOTICE, resources.minutes * 15)}
        executor: submitit.Executor
        if self._is_local:
            executor = submitit.LocalExecutor(self._folder, resources.max_requeues)
            executor.update_parameters(timeout_min=resources.minutes, **common)
            return executor
        if missing := [each for each in ("sbatch", "srun", "squeue", "scancel") if not shutil.which(each)]:
            raise UsageError(
                f"--slurm needs `{missing[0]}` on PATH; run the sweep on the cluster's login node"
            )
        executor = submitit.SlurmExecutor(self._folder, resources.max_requeues)
        executor.update_parameters(
            job_name=self._name,
            time=resources.minutes,
            gpus_per_node=gpus or None,
            cpus_per_task=resources.cpus,
            array_parallelism=resources.at_once or _LARGEST_ARRAY,
            additional_parameters={"requeue": True, "export": "ALL"},
            **common,
            **resources.passed_on,
        )
        return executor

    def _gone(self) -> list[tuple[Trial, Job]]:
        if self._is_local:
            return [(trial, job) for trial, job in self._jobs.values() if job.done()]
        if not self._jobs or time.monotonic() < self._polled_at + self._poll_every:
            return []
        # squeue, since submitit's own sacct needs an accounting database.
        queued, self._polled_at = self._queued(), time.monotonic()
        gone = [each for each in self._jobs.values() if queued is not None and each[1].job_id not in queued]
        self._poll_every = _SHORTEST_POLL if gone else min(self._poll_every * 1.1, _LONGEST_POLL)
        return gone

    def _queued(self) -> set[str] | None:
        """None where Slurm does not answer, which proves nothing about the jobs."""
        listing = _ask_slurm(
            "squeue", "--noheader", "--array", "--all", "--format=%i", f"--name={self._name}"
        )
        return None if listing is None else set(listing.split())


def _ask_slurm(*words: str) -> str | None:
    # Defaults such as SQUEUE_STATES would hide some jobs.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            words, env=env, capture_output=True, text=True, check=True, timeout=60, start_new_session=True
        ).stdout
    return None


def _trouble(trial: Trial, job: Job) -> str | None:
    with suppress(OSError):
        status, answer = pickle.loads(job.paths.result_pickle.read_bytes())
        if status == "success":
            return str(answer) if answer else None
    with suppress(OSError):
        errors = job.paths.stderr.read_text(errors="replace")
        if read_run(trial) is None and errors.strip() and "CANCELLED" not in errors:
            return f"Slurm job {job.job_id} ended before its trial began; see {job.paths.stderr}"
    return None
