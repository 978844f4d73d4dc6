"""What a trial's failure means for the other trials, and for the sweep's next start."""

from taorun.journal.sweep import TrialResult

NO_ROOM = ("gpu_oom", "dali_oom", "conv_no_algorithm", "host_oom")
HITS_EVERY_TRIAL = ("driver", "gpu_arch", "cpu_no_avx", "docker", "disk_full")
_NOT_THE_TRIALS_FAULT = (
    *HITS_EVERY_TRIAL,
    *("gpu_hardware", "gpu_lost_in_container", "engine_lost", "no_tty", "interrupted"),
)


def has_failed_for_good(trial: TrialResult) -> bool:
    """Whether the same values would fail again. Not so where the machine, or --max-time, was to blame."""
    if not trial.has_failed or trial.kind is None or trial.kind in _NOT_THE_TRIALS_FAULT:
        return False
    was_crowded_out = trial.outcome == "gave_up" and trial.kind in NO_ROOM  # else it is does_not_fit
    return not was_crowded_out


def is_to_run(trial: TrialResult, *, retry_failed: bool) -> bool:
    return not trial.is_finished and (retry_failed or not has_failed_for_good(trial))
