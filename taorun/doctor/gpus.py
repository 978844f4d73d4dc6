"""Whether the GPUs that a job asks for are there, and free."""

from collections.abc import Iterator, Sequence

from taorun.doctor.finding import Finding, size_text
from taorun.host.nvml import Card
from taorun.tao.gpus import host_gpu
from taorun.tao.settings import Settings

_CROWDED = 0.5  # a desktop's share stays well below this


def cards_of(settings: Settings, cards: Sequence[Card]) -> list[Card]:
    names = [host_gpu(settings.job, gpu) for gpu in settings.typed.gpus]
    return [card for card in cards if any(name and card.is_called(name) for name in names)]


def no_answer(reason: str) -> Finding:
    """From why NVML could not be read."""
    fixes = {
        "mismatch": "the driver was updated while in use, so reboot",
        "not found": "install NVIDIA's driver; in a container, start it with --gpus all",
        "not loaded": "reboot or run sudo modprobe nvidia; Secure Boot may be refusing the module",
    }
    fix = next((fix for words, fix in fixes.items() if words in reason.lower()), None)
    return Finding(
        "gpus", "error" if fix else "unknown", f"no GPU can be seen ({reason})", fix or "see nvidia-smi"
    )


def check_count(settings: Settings, cards: Sequence[Card]) -> Iterator[Finding]:
    wanted = settings.typed.gpus
    names = {gpu: host_gpu(settings.job, gpu) for gpu in wanted}
    if any(name and name.startswith("MIG-") for name in names.values()):
        yield Finding("gpus", "unknown", "the job uses a MIG slice", "see nvidia-smi -L")
        return
    missing = [gpu for gpu, name in names.items() if not (name and any(c.is_called(name) for c in cards))]
    if not missing:
        yield Finding("gpus", "ok", f"{len(cards)} here, {len(wanted)} needed")
        return
    message = f"the job needs GPU {', '.join(map(str, missing[:8]))}"
    if any(names[gpu] is None for gpu in missing):
        fix = "ask for fewer, or widen docker run --gpus or CUDA_VISIBLE_DEVICES"
        yield Finding("gpus", "error", f"{message}, which it cannot see", fix)
    else:
        fix = "ask only for those that nvidia-smi -L lists"
        yield Finding("gpus", "error", f"{message}, and this machine has {len(cards)}, counted from 0", fix)


def check_memory(cards: Sequence[Card]) -> Iterator[Finding]:
    for card in cards:
        if card.total_mib is None or card.used_mib is None:
            yield Finding(
                "memory", "unknown", f"NVML does not tell that of GPU {card.index}", "see nvidia-smi"
            )
            continue
        free, total = size_text(max(card.total_mib - card.used_mib, 0) << 20), size_text(card.total_mib << 20)
        message = f"GPU {card.index} has {free} of {total} free"
        if card.used_mib <= card.total_mib * _CROWDED:
            yield Finding("memory", "ok", message)
            continue
        holders = f" (in use by process {', '.join(map(str, sorted(card.holders)))})" if card.holders else ""
        fix = "wait for it, choose another GPU, or give taorun --gpu-pool"
        yield Finding("memory", "warning", message + holders, fix)
