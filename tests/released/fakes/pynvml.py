"""NVML with two idle cards, or with no driver where NO_GPUS is set."""

import os
from types import SimpleNamespace


class NVMLError(Exception):
    pass


def __getattr__(name):
    """Answers every other query as a card that does not support it."""
    if not name.startswith(("nvml", "NVMLError_")):
        raise AttributeError(name)
    return _unsupported if name.startswith("nvml") else NVMLError


def _unsupported(*_):
    raise NVMLError("Not Supported")


def nvmlInit():
    if os.environ.get("NO_GPUS"):
        raise NVMLError("Driver Not Loaded")


def nvmlShutdown():
    pass


def nvmlSystemGetDriverVersion():
    return "550.54.15"


def nvmlDeviceGetCount():
    return 2


def nvmlDeviceGetHandleByIndex(index):
    return index


def nvmlDeviceGetName(card):
    return "Example GPU"


def nvmlDeviceGetUUID(card):
    return f"GPU-{card:08}"


def nvmlDeviceGetCudaComputeCapability(card):
    return 8, 6


def nvmlDeviceGetMemoryInfo(card):
    return SimpleNamespace(total=16 << 30, used=1 << 30, free=15 << 30)


def nvmlDeviceGetUtilizationRates(card):
    return SimpleNamespace(gpu=50, memory=5)


def nvmlDeviceGetComputeRunningProcesses(card):
    return []
