"""The edits that make a job one short epoch, which writes to a scratch folder and nowhere else."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from taorun.doctor.inputs import OTHER_OUTPUTS, inputs_of
from taorun.doctor.settings import settings_of
from taorun.plan import StartPoint
from taorun.retry.edits import derive_job
from taorun.supervisor.stopwatch import STEPS
from taorun.tao.job import Job
from taorun.tao.settings import Edit

# Squeezed into a few steps, a warm-up reaches rates that the real job would not see for thousands.
_RATE_IN_WARM_UP = 0.01


def with_batch(job: Job, batch: int | None) -> Job:
    warms_up = any(leaf.path.endswith(".soft_start") for leaf in job.leaves)
    plan = structs.replace(job.plan, batch=batch, rate_scale=_RATE_IN_WARM_UP if warms_up else 1.0)
    return derive_job(job, plan, StartPoint(job.results))


def shortened(job: Job, folder: str, images: dict[str, int], subsets: Sequence[Edit] = ()) -> Job:
    """`images` is the size of each split, where that is known. `subsets` name the data to read instead."""
    short = job.with_edits(
        [*_short_schedule(job, images), *_fresh_start(job), *_outputs(job, folder), *subsets]
    )
    # An input may be named through one of those, as by ${results_dir}.
    moved = {each.setting for each in inputs_of(job) if short.value(each.setting) != job.value(each.setting)}
    kept = sorted(moved - {edit.setting for edit in short.edits})
    return short.with_edits([short.edit(setting, job.value(setting)) for setting in kept])


def images_for(job: Job, split: str) -> int:
    """How many images a split needs for a short epoch."""
    plan = job.plan
    if split == "training":
        return STEPS * (plan.batch or 1) * len(plan.gpus)
    return 2 * max(plan.batch or 1, plan.eval_batch or 1) * len(plan.gpus)


def _short_schedule(job: Job, images: dict[str, int]) -> Iterator[Edit]:
    network, wanted = job.network, images_for(job, "training")
    training = min(images.get("training", wanted), wanted)
    measures = {"steps": max(STEPS * training // wanted, 1), "images": images_for(job, "validation")}
    most = {setting: measures.get(str(value), value) for setting, value in network.shortened.items()}
    most |= {network.validation_interval or "": 1, network.epoch_size or "": wanted}
    most |= {network.total_steps or "": STEPS, **dict.fromkeys(network.epochs, 1)}
    for setting, limit in most.items():
        if setting and isinstance(limit, int) and (job.number(setting) or 0) > limit:
            yield job.edit(setting, limit)
    if not (job.epochs or network.total_steps) and network.epochs and job.can_set(network.epochs[0]):
        yield from [job.edit(network.epochs[0], 1)] * network.uses_hydra  # in place of the schema's default


def _fresh_start(job: Job) -> Iterator[Edit]:
    network = job.network
    resuming = [each for each in (network.resume, network.resume_epoch) if each and each != network.weights]
    for setting in job.held(resuming):
        yield job.edit(setting, "" if network.framework == "tf2" else None)
    if job.is_true(network.resume_switch):
        yield job.edit(network.resume_switch or "", False)


def _outputs(job: Job, folder: str) -> Iterator[Edit]:
    results = f"{folder}/results"
    for setting in job.held(job.network.results):
        is_file = setting == job.network.results_file
        name = (job.text(setting) or "").rpartition("/")[2]
        yield job.edit(setting, f"{folder}/{name}" if is_file else results)
    if job.arguments.has("--log_file"):
        yield job.edit("--log_file", None)
    for each in settings_of(job):
        if each.value and OTHER_OUTPUTS.search(each.name):
            yield job.edit(each.name, folder)
    # PyTorch's networks log to Weights & Biases unless told not to.
    trackers = {"WANDB_MODE": "disabled", "CLEARML_OFFLINE_MODE": "1", "CLEARML_CACHE_DIR": folder}
    yield from (job.env_edit(name, value) for name, value in trackers.items())
