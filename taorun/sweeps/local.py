"""Trials on this machine: one queue, and as many at once as there are free GPUs."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial

from taorun.errors import UsageError
from taorun.host.console import Console
from taorun.host.gpus import Nvml
from taorun.host.worker import Worker
from taorun.journal.store import Store
from taorun.journal.sweep import SweepJournal, Trial, TrialResult
from taorun.schedule.gpus import Claims, allotted_gpus, crowded_among, visible_gpus
from taorun.supervisor.leftovers import end_leftovers
from taorun.sweeps.plan import SweepPlan
from taorun.sweeps.ranking import read_run
from taorun.sweeps.scheduler import EndedTrial, TrialSource
from taorun.sweeps.trial import SharedSettings, run_trial
from taorun.tao.gpus import can_choose_gpus, host_gpu


class LocalPool:
    """Runs trials in worker processes, on GPUs that it claims for them."""

    def __init__(
        self, plan: SweepPlan, shared: SharedSettings, journal: SweepJournal, console: Console, per_gpu: int
    ) -> None:
        self._plan, self._shared, self._console, self._per_gpu = plan, shared, console, per_gpu
        self._journal, self._nvml, self._claims = journal, Nvml(), Claims()
        self._gpus = self._find_gpus()  # as the job numbers them; none where trials cannot be placed
        self._workers: dict[str, tuple[Trial, Worker]] = {}
        self._placed: dict[str, list[int]] = {}
        self._next: Trial | None = None  # it waits for more GPUs than are free, and nobody overtakes it
        self._has_told_of_waiting = False

    @property
    def running(self) -> list[Trial]:
        return [trial for trial, _ in self._workers.values()]

    @property
    def is_idle(self) -> bool:
        return not self._workers and self._next is None

    def recover(self, source: TrialSource, unfinished: list[Trial]) -> None:
        """Also looks at trials that were pruned, or have left the sweep: any of them may hold a GPU."""
        recorded = set(Store().ids())
        for trial in self._journal.known.values():
            if (
                trial.id not in recorded
                or self._journal.results.get(trial.id, TrialResult()).outcome == "succeeded"
            ):
                continue
            if _is_running(trial):
                self._console.say(
                    f"waiting for trial {trial.number} to end (taorun cancel {trial.id} ends it)"
                )
                self._console.wait(float("inf"), until=partial(_has_stopped, trial))
            if trouble := _end_leftovers(trial):
                self._console.say(trouble)

    def fill(self, source: TrialSource) -> Iterator[Trial]:
        while self._next or source.waiting:
            free = self._free_gpus()
            if not free and (self._gpus or len(self._workers) >= self._per_gpu):
                break
            if (trial := self._next or source.take()) is None:
                break
            needed = self._plan.gpus_for(trial.values) if self._gpus else 0
            self._next = trial if needed > len(free) else None
            if self._next:
                break
            self._placed[trial.id] = gpus = sorted(free[:needed])
            self._workers[trial.id] = trial, Worker(partial(run_trial, self._shared, trial, gpus or None))
            yield trial
        self._claims.keep_only(self._load())
        if not self._workers and (self._next or source.waiting) and not self._has_told_of_waiting:
            self._has_told_of_waiting = True
            self._console.say(
                "waiting for free GPUs, which another sweep holds"
                if self._shared.options.gpu_pool
                else "waiting for free GPUs; to use some that other programs hold, give --gpu-pool"
            )

    def collect(self) -> list[EndedTrial]:
        endings = []
        for trial, worker in list(self._workers.values()):
            if worker.has_ended:
                left = _end_leftovers(trial)
                endings.append(EndedTrial(trial, next(map(str, worker.messages()), left)))
                worker.close()
                del self._workers[trial.id]
        return endings

    def cancel(self, trials: Collection[Trial]) -> None:
        for trial in trials:
            self._workers[trial.id][1].cancel()

    def retire_gpus(self, trial: Trial) -> bool:
        self._gpus = [gpu for gpu in self._gpus if gpu not in self._placed[trial.id]]
        return len(self._gpus) >= self._plan.most_gpus

    def _find_gpus(self) -> list[int]:
        job, named = self._plan.job, list(dict.fromkeys(self._shared.options.gpu_pool))
        seen = list(visible_gpus(job, self._nvml.read()))
        if missing := [gpu for gpu in named if seen and gpu not in seen]:
            raise UsageError(f"--gpu-pool names GPU {missing[0]}, but the job sees only {seen}")
        allotted = allotted_gpus(job)
        gpus = named or [gpu for gpu in seen if allotted is None or gpu in allotted]
        if not can_choose_gpus(job):
            if named:
                raise UsageError("--gpu-pool needs a job that names its GPUs; give it train.num_gpus=1")
            gpus = []
        if 0 < len(gpus) < self._plan.most_gpus:
            raise UsageError(f"a trial needs {self._plan.most_gpus} GPUs, and there are only {gpus}")
        if not gpus and self._per_gpu == 1 and len(seen) != 1:
            why = (
                "the job names no GPUs (train.num_gpus)"
                if seen
                else "the GPUs cannot be seen (see --gpu-pool)"
            )
            self._console.say(f"one trial at a time, since {why}")
        return gpus

    def _load(self) -> Counter[int]:
        return Counter(gpu for trial_id in self._workers for gpu in self._placed[trial_id])

    def _free_gpus(self) -> list[int]:
        """Claims the GPUs that have room for a trial, and returns them, the least used first."""
        job, load = self._plan.job, self._load()
        free = sorted((gpu for gpu in self._gpus if load[gpu] < self._per_gpu), key=load.__getitem__)
        seen = visible_gpus(job, self._nvml.read()) if free else {}
        # By the host's numbers, since two sweeps may number the GPUs differently.
        names = {gpu: seen[gpu].index if gpu in seen else host_gpu(job, gpu) or gpu for gpu in free}
        free = [gpu for gpu in free if self._claims.take(gpu, str(names[gpu]))]
        taken = [gpu for gpu in free if not load[gpu] and gpu in crowded_among(seen)]
        # Rather than idle, a pool that the user has named is taken at their word.
        is_forced = bool(self._shared.options.gpu_pool) and not self._workers
        return [gpu for gpu in free if gpu not in taken] + (taken if is_forced else [])


def _end_leftovers(trial: Trial) -> str | None:
    """Ends a job that outlived its supervisor, lest it share its GPU. Returns what went wrong."""
    if (run := read_run(trial)) and (left := end_leftovers(run)):
        return f"could not end {', '.join(left)}, which run {run.id} left running"
    return None


def _is_running(trial: Trial) -> bool:
    run = read_run(trial)
    return run is not None and run.outcome == "running"


def _has_stopped(trial: Trial) -> bool:
    return not _is_running(trial)
