"""Between a plan and a job: reading the one as typed, and the edits that make the other."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from taorun.lazy import lazy_pattern
from taorun.spec import Value
from taorun.tao.assignments import is_pinned
from taorun.tao.edit import Edit, edit
from taorun.tao.gpus import gpu_edits, typed_gpus, why_gpus_are_fixed
from taorun.tao.job import Job
from taorun.tao.plan import Checkpoint, Footing, Plan
from taorun.tao.raw_data import NoRawDataError, RawData, dali_edits, find_raw_data, uses_dali

_AUTO_JIT = lazy_pattern(r"--tf_xla_auto_jit=(\S+)")
_FULL_PRECISION: dict[Value, Value] = {
    True: False,
    "fp16": "fp32",
    "bf16": "fp32",
    "16-mixed": "32-true",
    "bf16-mixed": "32-true",
    16: 32,
}


class Settings(NamedTuple):
    job: Job
    typed: Plan
    out_of_reach: Mapping[str, str] = {}  # a remedy that would apply, and why it can't
    raw_data: Sequence[RawData] = ()

    def edits(self, plan: Plan, footing: Footing) -> list[Edit]:
        """Every difference from the job as typed."""
        edits = [*self._size_edits(plan), *self._switch_edits(plan), *_footing_edits(self.job, footing)]
        return [edit for edit in edits if edit.new != edit.old]

    def _size_edits(self, plan: Plan) -> Iterator[Edit]:
        job, typed, network = self.job, self.typed, self.job.network
        if plan.batch != typed.batch and job.batch_setting:
            yield edit(job, "batch", job.batch_setting, plan.batch)._replace(old=typed.batch)
        if plan.eval_batch != typed.eval_batch and job.eval_batch_setting:
            yield edit(job, "batch", job.eval_batch_setting, plan.eval_batch)
        if plan.gpus != typed.gpus:
            yield from gpu_edits(job, plan.gpus)
            if (setting := network.examples_per_gpu) and (examples := job.count(setting)):
                yield edit(job, "gpus", setting, examples * len(typed.gpus) // len(plan.gpus))
        shrunk_by = "batch" if plan.batch != typed.batch else "gpus"
        if plan.accumulation != typed.accumulation and network.accumulation:
            yield edit(job, shrunk_by, network.accumulation, plan.accumulation)
        more_steps = typed.effective_batch / plan.effective_batch
        # A schedule stretches as a whole or not at all, lest a decay come after the last step.
        if more_steps != 1 and not any(is_pinned(job, setting) for setting in network.steps):
            for setting in job.held(network.steps):
                yield edit(job, shrunk_by, setting, _scale_steps(job.value(setting), more_steps))
        if plan.workers != typed.workers and plan.workers is not None:
            for setting in _workers_settings(job):
                workers = _workers_in(job, setting)
                yield edit(job, "workers", setting, min(plan.workers, workers))._replace(old=workers)
        if plan.rate_scale != 1:
            for setting in job.held(network.rates):
                if rate := job.number(setting):
                    yield edit(job, "lr", setting, float(f"{rate * plan.rate_scale:.6g}"))

    def _switch_edits(self, plan: Plan) -> Iterator[Edit]:
        job, typed, env = self.job, self.typed, self.job.site.env

        def variable(remedy: str, name: str, value: str) -> Edit:
            return Edit(remedy, "env", name, env.get(name), value)

        if typed.dali and not plan.dali:
            yield from dali_edits(job, self.raw_data)
        if typed.xla and not plan.xla:
            if job.network.xla and job.is_true(job.network.xla):
                yield edit(job, "xla", job.network.xla, False)
            if _env_turns_xla_on(env):
                # TensorFlow stops reading at the first word without a dash, so this goes first.
                others = _AUTO_JIT.sub("", env["TF_XLA_FLAGS"]).split()
                yield variable("xla", "TF_XLA_FLAGS", " ".join(["--tf_xla_auto_jit=-1", *others]))
        if typed.amp and not plan.amp:
            for setting, value in _mixed_precision(job).items():
                yield edit(job, "amp", setting, _FULL_PRECISION.get(value, False))._replace(old=value)
        if typed.peer_to_peer and not plan.peer_to_peer:
            yield variable("nccl", "NCCL_P2P_DISABLE", "1")
        if plan.memory_growth and not typed.memory_growth:
            yield variable("growth", "TF_FORCE_GPU_ALLOW_GROWTH", "true")
        if plan.shm_bytes != typed.shm_bytes and plan.shm_bytes and typed.shm_bytes:
            yield Edit("shm", "container", "shm_size", _size(typed.shm_bytes), _size(plan.shm_bytes))


def read_settings(job: Job, raw_data: tuple[str, ...] | None = None) -> Settings:
    network, env = job.network, job.site.env
    # Every TensorFlow network turns growth on, but the variable overrules it.
    growth = env.get("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    can_accumulate = job.can_set(network.accumulation) and not is_pinned(job, network.accumulation)
    accumulates = network.accumulates_by_itself or can_accumulate
    typed = Plan(
        batch=job.count(job.batch_setting) or (network.default_batch if job.batch_setting else None),
        eval_batch=job.count(job.eval_batch_setting),
        accumulation=(job.count(network.accumulation) or 1) if accumulates else None,
        gpus=typed_gpus(job),
        dali=uses_dali(job),
        xla=job.is_true(network.xla) or _env_turns_xla_on(env),
        workers=max((_workers_in(job, setting) for setting in _workers_settings(job)), default=None),
        shm_bytes=job.site.shm_bytes,
        peer_to_peer=env.get("NCCL_P2P_DISABLE", "0") == "0",
        memory_growth=growth.lower() == "true" or network.framework == "pytorch",
        amp=bool(_mixed_precision(job)),
    )
    out_of_reach, folders = dict(_out_of_reach(job, typed)), []
    if typed.dali:
        try:
            folders = find_raw_data(job, raw_data)
        except NoRawDataError as error:
            out_of_reach["dali"] = str(error)
        except OSError as error:
            out_of_reach["dali"] = f"cannot read {error.filename}; give --raw-data IMAGES LABELS"
    return Settings(job, typed, out_of_reach, folders)


def _out_of_reach(job: Job, typed: Plan) -> Iterator[tuple[str, str]]:
    network = job.network
    if typed.batch is None:
        yield "batch", job.trouble or "the spec holds no batch size that taorun knows"
    elif network.pruning_fixes_batch and job.text(network.pruned):
        yield "batch", "a pruned graph fixes its batch size"
    if not any(job.number(setting) for setting in job.held(network.rates)):
        yield "lr", job.trouble or "the spec holds no learning rate that taorun knows"
    elif any(is_pinned(job, setting) for setting in job.held(network.rates)):
        yield "lr", "the learning rate is set for this run, and stays as given"
    if job.trouble:
        in_spec = {"dali": network.dali, "xla": network.xla and not typed.xla}
        in_spec["workers"] = bool(network.workers) and typed.workers is None
        yield from ((remedy, job.trouble) for remedy, is_lost in in_spec.items() if is_lost)
    if reason := why_gpus_are_fixed(job):
        yield "gpus", reason
    if job.command.trouble:
        yield from ((remedy, job.command.trouble) for remedy in ("shm", "nccl", "growth"))
    elif job.site.mounts is None:
        yield "shm", "only whoever starts the container can set it; give docker run --shm-size=16g"


def _footing_edits(job: Job, footing: Footing) -> Iterator[Edit]:
    if footing.results != job.results and job.results_setting:
        yield edit(job, "resume", job.results_setting, footing.results)
    if footing.checkpoint and footing.start == "weights":
        yield from _weights_edits(job, footing.checkpoint)
    elif footing.checkpoint and job.resume_setting:
        yield from _resume_edits(job, job.resume_setting, footing.checkpoint)
    elif footing.warm_start:
        # It resumes by itself, into a graph that it builds first. The weights' file shapes that graph.
        yield from _weights_edits(job, footing.warm_start)


def _resume_edits(job: Job, setting: str, checkpoint: Checkpoint) -> Iterator[Edit]:
    network = job.network
    yield edit(job, "resume", setting, checkpoint.path)
    if network.resume_epoch:
        yield edit(job, "resume", network.resume_epoch, checkpoint.epoch + 1)
    if network.resume_switch:
        yield edit(job, "resume", network.resume_switch, True)
    yield from (edit(job, "resume", each, None) for each in job.held(network.resume_clears))


def _weights_edits(job: Job, checkpoint: Checkpoint) -> Iterator[Edit]:
    network = job.network
    resuming = [each for each in (network.resume, network.resume_epoch) if each and each != network.weights]
    for setting in job.held([*resuming, *network.weights_clears]):
        # TAO's TensorFlow 2 schemas refuse null for a path.
        yield edit(job, "resume", setting, "" if network.framework == "tf2" else None)
    if network.weights:
        yield edit(job, "resume", network.weights, checkpoint.weights_path)
    if network.weights_switch:
        yield edit(job, "resume", network.weights_switch, True)


def _mixed_precision(job: Job) -> dict[str, Value]:
    """The settings that turn it on, with their values."""
    network = job.network
    values = {setting: job.value(setting) for setting in job.held(network.amp)}
    if not values and network.default_amp and job.can_set(network.amp[0]):
        return {network.amp[0]: network.default_amp}
    mixed = [str(each) for each in _FULL_PRECISION]
    return {name: value for name, value in values.items() if job.is_true(name) or str(value) in mixed}


def _env_turns_xla_on(env: Mapping[str, str]) -> bool:
    levels = _AUTO_JIT.findall(env.get("TF_XLA_FLAGS", ""))
    return bool(levels) and levels[-1] not in ("0", "-1")


def _workers_settings(job: Job) -> list[str]:
    network = job.network
    if network.workers_ignored_with and job.value(network.workers_ignored_with):
        return []
    has_default = job.spec and (network.default_workers or network.workers_follow_cpus)
    usual = [job.filled_in(setting) for setting in network.workers[:1] if has_default]
    return job.held(network.workers) or [setting for setting in usual if job.can_set(setting)]


def _workers_in(job: Job, setting: str) -> int:
    network, given = job.network, job.count(setting)
    if given or (given == 0 and network.uses_hydra):  # in protobuf, 0 means "the default"
        return given
    if network.workers_follow_cpus and not uses_dali(job):
        return max(1, (os.cpu_count() or 1) - 1)
    return network.default_workers or 0


def _scale_steps(steps: Value, factor: float) -> Value:
    if isinstance(steps, int):
        return round(steps * factor)
    return re.sub(r"\d+", lambda number: str(round(int(number[0]) * factor)), str(steps))  # "[100, 200]"


def _size(size: int) -> str:
    return f"{size >> 30}g" if size % (1 << 30) == 0 else f"{size >> 20}m"
