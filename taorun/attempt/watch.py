"""Runs one attempt to its end, and says how it went."""

import time
from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol

from taorun.attempt.cards import CardWatch
from taorun.attempt.output import Output
from taorun.attempt.pace import Pace
from taorun.attempt.running import Launch, RunningJob
from taorun.attempt.scores import Score
from taorun.attempt.vitals import Vitals
from taorun.diagnose import Catalogue, Diagnosis, Progress
from taorun.host.child import StartError
from taorun.host.console import Console
from taorun.host.containers import Container
from taorun.options import Options
from taorun.tao.job import Job

Ending = Literal["exit", "fatal", "hang", "cancel", "time"]
_FIRST_SECONDS, _FIRST_TICKS, _TICK = 10.0, 0.25, 1.0


class Glimpse(NamedTuple):
    """The attempt at one tick."""

    progress: Progress
    container: Container | None
    gpu_mib: int | None
    scores: list[Score]  # since the last tick
    is_last: bool = False


class Observer(Protocol):
    def output(self, data: bytes) -> None: ...
    def note(self, text: str) -> None: ...
    def tick(self, glimpse: Glimpse) -> None: ...


class Result(NamedTuple):
    diagnosis: Diagnosis
    ending: Ending = "exit"
    exit_status: int | None = None
    progress: Progress = Progress()
    losses: Mapping[int, float] = {}
    leftovers: tuple[str, ...] = ()
    has_trained: bool = False  # it said that training finished, true or not
    has_stepped: bool = False
    finite_steps: Mapping[int, int] = {}  # by epoch, the last step with a finite loss


class Watcher(NamedTuple):
    job: Job
    options: Options
    catalogue: Catalogue
    console: Console
    deadline: float | None  # on the monotonic clock

    def watch(self, launch: Launch, results: str | None, cards: CardWatch, observer: Observer) -> Result:
        self.console.is_quiet = self.options.quiet
        output = Output(self.catalogue, observer.output, observer.note)
        vitals = Vitals(self.job, results, output, cards)
        try:
            running = RunningJob(launch, self.console, output.add)
        except StartError as error:
            return Result(self._failure("unknown", str(error)))
        try:
            cards.start()
            with running:
                output.start_scanning()
                ending = self._follow(running, output, vitals, observer)
                exit_status = running.exit_status()
                if ending != "exit":
                    self._end(running, ending, output, observer)
        finally:
            cards.stop()
        vitals.read_files()
        output.finish()
        observer.tick(Glimpse(vitals.progress, running.container(), None, vitals.take_scores(), is_last=True))
        diagnosis = self._judge(ending, exit_status, output, vitals)
        leftovers = tuple(running.leftovers)
        return Result(
            diagnosis,
            ending,
            exit_status,
            vitals.progress,
            output.losses,
            leftovers,
            has_trained=output.has_trained or vitals.status.finished,
            has_stepped=output.has_stepped or vitals.status.has_epochs,
            finite_steps=output.finite_steps,
        )

    def _follow(self, running: RunningJob, output: Output, vitals: Vitals, observer: Observer) -> Ending:
        pace = Pace(self.options.grace, self.options.hang_timeout)
        began = last_tick = time.monotonic()
        has_faltered = False
        while True:
            # Many jobs die in their first seconds. Later, looking less often costs less.
            running.relay.run(_FIRST_TICKS if last_tick - began < _FIRST_SECONDS else _TICK)
            if self.console.signals.cancelled_by:
                return "cancel"
            if running.has_exited():
                return "exit"
            now = time.monotonic()
            if self.deadline is not None and now > self.deadline:
                return "time"
            seconds, last_tick = now - last_tick, now
            try:
                output.tick()
                running.hasten_stop()
                signs, container = vitals.signs(running, seconds), running.container()
                observer.tick(
                    Glimpse(vitals.progress, container, vitals.cards.used_mib, vitals.take_scores())
                )
                if verdict := pace.tick(seconds, signs):
                    if not (container and container.is_paused()):
                        return verdict
                    pace.restart()
            except Exception as error:  # whatever fails here, the job is fine
                if not has_faltered:
                    observer.note(f"watching the job failed ({error!r}); the job goes on")
                has_faltered = True

    def _end(self, running: RunningJob, ending: Ending, output: Output, observer: Observer) -> None:
        reasons = {
            "fatal": "the job has not gone on since a fatal line",
            "hang": "the job makes no progress",
            "time": "--max-time ran out",
            "cancel": "cancelled (a second Ctrl-C ends it at once)",
        }
        observer.note(f"{reasons[ending]}; ending it")
        # A stuck job gets no Ctrl-C: it would only save a checkpoint of its broken state.
        if ending in ("cancel", "time"):
            running.interrupt()
        output.stop_scanning()

    def _judge(self, ending: Ending, exit_status: int | None, output: Output, vitals: Vitals) -> Diagnosis:
        if ending in ("cancel", "time"):
            return Diagnosis("unknown")
        finished = vitals.status.finished
        if ending == "fatal":
            return output.diagnose(exit_status or 1)
        diagnosis = output.diagnose(exit_status, finished=finished)
        # The last step is no end for a job that then hangs: it has not saved that epoch.
        if ending == "hang" and not (diagnosis.outcome == "succeeded" and (finished or output.has_trained)):
            # Other ranks may have printed a step after the line that explains it.
            return diagnosis if diagnosis.kind not in (None, "unknown") else self._failure("hang")
        if diagnosis.outcome != "failed" and vitals.status.was_interrupted:
            return self._failure("interrupted")
        if diagnosis.outcome == "unknown":
            last_lines = output.diagnose(1)
            advice = "The command exited 0, but nothing shows that the job ran to its end."
            return last_lines if last_lines.kind != "unknown" else last_lines._replace(advice=advice)
        if diagnosis.kind == "host_oom" and _was_only_killed(diagnosis) and vitals.memory.ran_out() is False:
            advice = (
                "The job was killed while the host had memory to spare, so someone or something ended it."
            )
            return self._failure("interrupted", advice)._replace(evidence=diagnosis.evidence)
        return diagnosis

    def _failure(self, kind: str, advice: str | None = None) -> Diagnosis:
        known = self.catalogue.kinds[kind]
        return Diagnosis("failed", kind=kind, action=known.action, advice=advice or known.advice)


def _was_only_killed(diagnosis: Diagnosis) -> bool:
    """SIGKILL looks the same from any sender; an allocator's complaint is evidence in itself."""
    return not any(
        word in each.text.lower() for each in diagnosis.evidence for word in ("memory", "alloc", "oom")
    )
