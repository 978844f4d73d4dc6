"""Trials on this machine: one queue, and as many at once as there are free GPUs."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial

from taorun.attempt.cards import is_crowded
from taorun.errors import UsageError
from taorun.host.console import Console
from taorun.host.nvml import Nvml
from taorun.record.store import Store
from taorun.supervisor.apart import Apart
from taorun.supervisor.facts import visible_cards
from taorun.supervisor.leftovers import end_leftovers
from taorun.sweeps.claims import Claims
from taorun.sweeps.design import Design
from taorun.sweeps.ledger import Ledger, Trial
from taorun.sweeps.roles import Ending, Source
from taorun.sweeps.standings import read_run
from taorun.sweeps.trial import Order, allotted_gpus, run_trial
from taorun.tao.gpus import can_choose_gpus, host_gpu


class LocalPool:
    def __init__(self, design: Design, order: Order, ledger: Ledger, console: Console, per_gpu: int) -> None:
        self._design, self._order, self._console, self._per_gpu = design, order, console, per_gpu
        self._ledger, self._nvml, self._claims = ledger, Nvml(), Claims()
        self._gpus = self._find_gpus()  # as the job numbers them; none where trials cannot be placed
        self._processes: dict[str, tuple[Trial, Apart]] = {}
        self._placed: dict[str, list[int]] = {}
        self._next: Trial | None = None  # it waits for more GPUs than are free, and nobody overtakes it
        self._has_told_of_waiting = False

    @property
    def running(self) -> list[Trial]:
        return [trial for trial, _ in self._processes.values()]

    @property
    def is_idle(self) -> bool:
        return not self._processes and self._next is None

    def recover(self, source: Source, unfinished: list[Trial]) -> None:
        """Also of trials that were pruned, or are no longer in the sweep: any of them may hold a GPU."""
        recorded = set(Store().ids())
        for trial in (each for each in self._ledger.unsettled if each.id in recorded):
            if _is_running(trial):
                self._console.say(
                    f"waiting for trial {trial.number} to end (taorun cancel {trial.id} ends it)"
                )
                self._console.wait(float("inf"), until=partial(_has_stopped, trial))
            if trouble := _clear_away(trial):
                self._console.say(trouble)

    def fill(self, source: Source) -> Iterator[Trial]:
        while self._next or source.waiting:
            free = self._free_gpus()
            if not free and (self._gpus or len(self._processes) >= self._per_gpu):
                break
            if (trial := self._next or source.take()) is None:
                break
            needed = self._design.gpus_for(trial.values) if self._gpus else 0
            self._next = trial if needed > len(free) else None
            if self._next:
                break
            self._placed[trial.id] = gpus = sorted(free[:needed])
            self._processes[trial.id] = trial, Apart(partial(run_trial, self._order, trial, gpus or None))
            yield trial
        self._claims.keep_only(self._load())
        if not self._processes and (self._next or source.waiting) and not self._has_told_of_waiting:
            self._has_told_of_waiting = True
            self._console.say(
                "waiting for free GPUs, which another sweep holds"
                if self._order.options.gpu_pool
                else "waiting for free GPUs; to use some that other programs hold, give --gpu-pool"
            )

    def collect(self) -> list[Ending]:
        endings = []
        for trial, process in list(self._processes.values()):
            if process.has_ended:
                left = _clear_away(trial)
                endings.append(Ending(trial, next(map(str, process.messages()), left)))
                process.close()
                del self._processes[trial.id]
        return endings

    def cancel(self, trials: Collection[Trial]) -> None:
        for trial in trials:
            self._processes[trial.id][1].cancel()

    def retire_gpus(self, trial: Trial) -> bool:
        self._gpus = [gpu for gpu in self._gpus if gpu not in self._placed[trial.id]]
        return len(self._gpus) >= self._design.most_gpus

    def _find_gpus(self) -> list[int]:
        job, named = self._design.job, list(dict.fromkeys(self._order.options.gpu_pool))
        seen = list(visible_cards(job, self._nvml.read() or []))
        if missing := [gpu for gpu in named if seen and gpu not in seen]:
            raise UsageError(f"--gpu-pool names GPU {missing[0]}, but the job sees only {seen}")
        allotted = allotted_gpus(job)
        gpus = named or [gpu for gpu in seen if allotted is None or gpu in allotted]
        if not can_choose_gpus(job):
            if named:
                raise UsageError("--gpu-pool needs a job that names its GPUs; give it train.num_gpus=1")
            gpus = []
        if 0 < len(gpus) < self._design.most_gpus:
            raise UsageError(f"a trial needs {self._design.most_gpus} GPUs, and there are only {gpus}")
        if not gpus and self._per_gpu == 1 and len(seen) != 1:
            why = (
                "the job names no GPUs (train.num_gpus)"
                if seen
                else "the GPUs cannot be seen (see --gpu-pool)"
            )
            self._console.say(f"one trial at a time, since {why}")
        return gpus

    def _load(self) -> Counter[int]:
        return Counter(gpu for trial_id in self._processes for gpu in self._placed[trial_id])

    def _free_gpus(self) -> list[int]:
        """The least used first, each of them claimed."""
        job, load = self._design.job, self._load()
        free = sorted((gpu for gpu in self._gpus if load[gpu] < self._per_gpu), key=load.__getitem__)
        cards = visible_cards(job, self._nvml.read() or []) if free else {}
        # By the host's numbers, since two sweeps may number the cards differently.
        names = {gpu: cards[gpu].index if gpu in cards else host_gpu(job, gpu) or gpu for gpu in free}
        free = [gpu for gpu in free if self._claims.take(gpu, str(names[gpu]))]
        taken = [
            gpu
            for gpu in free
            if not load[gpu] and gpu in cards and is_crowded(cards[gpu], cards[gpu].used_mib)
        ]
        # Rather than idle, a pool that the user has named is taken at their word.
        is_forced = bool(self._order.options.gpu_pool) and not self._processes
        return [gpu for gpu in free if gpu not in taken] + (taken if is_forced else [])


def _clear_away(trial: Trial) -> str | None:
    """A job outlives a supervisor that was killed, and would share its GPU with the next trial."""
    if (run := read_run(trial)) and run.outcome != "running" and (left := end_leftovers(run)):
        return f"could not end {', '.join(left)}, which run {run.id} left running"
    return None


def _is_running(trial: Trial) -> bool:
    run = read_run(trial)
    return run is not None and run.outcome == "running"


def _has_stopped(trial: Trial) -> bool:
    return not _is_running(trial)
