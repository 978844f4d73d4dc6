"""Watches a running attempt, ends it if need be, and judges how it went."""

import time

from taorun.host.child import StartError
from taorun.journal.log import Log
from taorun.retry.assess import Ending, Result
from taorun.runtime.running import Launch, RunningJob
from taorun.supervisor.action_verdict import judge_action
from taorun.supervisor.activity import Activity
from taorun.supervisor.context import Context
from taorun.supervisor.gpu_watch import GpuWatch
from taorun.supervisor.hang_detector import HangDetector
from taorun.supervisor.kept_spec import watch_spec_at_start
from taorun.supervisor.output import Output
from taorun.supervisor.recorder import Recorder
from taorun.supervisor.verdict import failure, has_finished, judge_attempt
from taorun.tao.job import Job

_FIRST_SECONDS, _FIRST_TICKS, _TICK = 10.0, 0.25, 1.0
_WHY_ENDED = {
    "fatal": "the job is stuck after a fatal error",
    "hang": "the job makes no progress",
    "time": "--max-time ran out",
    "cancel": "cancelled (a second Ctrl-C ends it at once)",
}


def watch(context: Context, job: Job, launch: Launch, gpus: GpuWatch, log: Log | None) -> Result:
    """Starts the run's last attempt, and returns once its processes and its container are gone."""
    catalogue, recorder = context.request.catalogue, Recorder(context, log)
    context.console.is_quiet = context.request.options.quiet
    output = Output(catalogue, context.note, recorder.add_output)
    activity = Activity(context.job, launch.command, context.run.attempts[-1].setup, catalogue, output, gpus)

    def hear(stream: int, data: bytes) -> None:
        activity.hear(stream, data)
        if context.stopwatch:
            context.stopwatch.see(activity.progress)

    try:
        running = RunningJob(launch, context.console, hear)
    except StartError as error:
        return Result(failure(catalogue, "unknown", str(error)))
    with gpus, running:
        ending = _follow(context, running, activity, recorder)
        if ending in _WHY_ENDED:
            context.note(f"{_WHY_ENDED[ending]}; ending it")
        # A stuck job gets no Ctrl-C: it would only save a checkpoint of its broken state.
        if ending in ("cancel", "time"):
            if _finishes_in_time(running, activity):
                ending = "exit"
                running.wait_for_exit()
            else:
                running.interrupt(activity.is_saving)
        exit_status = None if ending in ("cancel", "time") else running.exit_status()
        if not running.has_exited():
            output.stop_scanning()
    activity.read_files()
    output.finish()
    recorder.record(activity, running.container(), is_last=True)
    judge = judge_attempt if job.trains else judge_action
    return Result(
        judge(catalogue, job, ending, exit_status, activity, running),
        ending,
        exit_status,
        activity.progress,
        output.scanner.epoch_losses,
        output.scanner.finite_steps,
        has_stepped=activity.has_stepped,
        has_scored=activity.has_scored,
        is_unheard=activity.is_unheard,
        said_finished=output.scanner.said_finished or (activity.status.finished and activity.has_stepped),
        has_earlier_commands=launch.command.info.has_earlier_commands,
        has_later_commands=launch.command.info.has_later_commands,
        leftovers=tuple(running.leftovers),
    )


def _finishes_in_time(running: RunningJob, activity: Activity) -> bool:
    """Waits for a checkpoint under way, and returns whether the job has then nothing left to do but exit."""
    running.wait_for_save(activity.is_saving)
    running.relay.drain()
    activity.read_files()
    activity.output.finish()
    has_more_to_do = running.has_later_commands and not running.has_exited()
    return has_finished(activity, running.exit_status()) and not has_more_to_do


def _follow(context: Context, running: RunningJob, activity: Activity, recorder: Recorder) -> Ending:
    """Relays the job's output and looks at it once a tick, until it exits or has to be ended."""
    detector = HangDetector(context.request.options.grace, context.request.options.hang_timeout)
    began = last_tick = time.monotonic()
    has_failed_to_look, is_starting = False, True
    while True:
        # Many jobs die in their first seconds. Later, looking less often costs less.
        running.relay.run(_FIRST_TICKS if last_tick - began < _FIRST_SECONDS else _TICK)
        if is_starting:
            watch_spec_at_start(context)
            is_starting = not activity.has_stepped
        if context.console.signals.cancelled_by:
            return "cancel"
        if running.has_exited():
            return "exit"
        if context.time_left < 0:
            return "time"
        if context.stopwatch and context.stopwatch.has_seen_enough() and not activity.output.scanner.fatal:
            return "enough"
        now = time.monotonic()
        seconds, last_tick = now - last_tick, now
        try:
            activity.output.tick()
            context.follow_checks()
            running.kill_idle_container()
            signs, container = activity.signs_of_life(running, seconds), running.container()
            recorder.record(activity, container)
            if ending := detector.tick(seconds, signs):
                if not (container and container.is_paused()):
                    return ending
                detector.restart()
        except Exception as error:  # whatever fails here, the job is fine
            if not has_failed_to_look:
                context.note(f"watching the job failed ({error!r}); the job goes on")
            has_failed_to_look = True
