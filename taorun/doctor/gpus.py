"""Whether the GPUs that a job asks for are there, and free."""

from collections.abc import Iterator, Sequence

from taorun.findings import Finding, size_text
from taorun.host.gpus import Gpu, find_gpu
from taorun.tao.gpus import host_gpu
from taorun.tao.job import Job

_CROWDED = 0.5  # a desktop's share stays well below this


def gpus_of(job: Job, gpus: Sequence[Gpu]) -> list[Gpu]:
    names = [host_gpu(job, gpu) for gpu in job.plan.gpus]
    return [each for each in gpus if any(name and each.is_called(name) for name in names)]


def no_answer(reason: str) -> Finding:
    """The finding for an NVML that could not be read, for this reason."""
    fixes = {
        "mismatch": "the driver was updated while in use, so reboot",
        "not found": "install NVIDIA's driver; in a container, start it with --gpus all",
        "not loaded": "reboot or run sudo modprobe nvidia; Secure Boot may be refusing the module",
    }
    fix = next((fix for words, fix in fixes.items() if words in reason.lower()), None)
    return Finding(
        "gpus", "error" if fix else "unknown", f"no GPU can be seen ({reason})", fix or "see nvidia-smi"
    )


def check_count(job: Job, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    wanted = job.plan.gpus
    names = {gpu: host_gpu(job, gpu) for gpu in wanted}
    if any(name and name.startswith("MIG-") for name in names.values()):
        yield Finding("gpus", "unknown", "the job uses a MIG slice", "see nvidia-smi -L")
        return
    missing = [gpu for gpu, name in names.items() if not find_gpu(gpus, name)]
    if not missing:
        yield Finding("gpus", "ok", f"{len(gpus)} here, {len(wanted)} needed")
        return
    message = f"the job needs GPU {', '.join(map(str, missing[:8]))}"
    if any(names[gpu] is None for gpu in missing):
        fix = "ask for fewer, or widen docker run --gpus or CUDA_VISIBLE_DEVICES"
        yield Finding("gpus", "error", f"{message}, which it cannot see", fix)
    else:
        fix = "ask only for those that nvidia-smi -L lists"
        yield Finding("gpus", "error", f"{message}, and this machine has {len(gpus)}, counted from 0", fix)


def check_memory(gpus: Sequence[Gpu]) -> Iterator[Finding]:
    for each in gpus:
        if each.total_mib is None or each.used_mib is None:
            yield Finding(
                "memory", "unknown", f"NVML does not report the memory of GPU {each.index}", "see nvidia-smi"
            )
            continue
        free, total = size_text(max(each.total_mib - each.used_mib, 0) << 20), size_text(each.total_mib << 20)
        message = f"GPU {each.index} has {free} of {total} free"
        if each.used_mib <= each.total_mib * _CROWDED:
            yield Finding("memory", "ok", message)
            continue
        holders = f" (in use by process {', '.join(map(str, sorted(each.holders)))})" if each.holders else ""
        fix = "wait for it, choose another GPU, or give taorun --queue"
        yield Finding("memory", "warning", message + holders, fix)
