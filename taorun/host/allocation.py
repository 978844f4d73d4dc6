"""The GPUs that Slurm has given this job. A container engine runs outside the job, and heeds none of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from taorun.host.gpus import Nvml, find_gpu


@dataclass(frozen=True)
class Allocation:
    numbers: tuple[str, ...]  # the node's
    uuids: tuple[str, ...]  # none where NVML does not tell them all

    def holds(self, devices: tuple[str, ...] | None) -> bool:
        """Whether a container that gets these of the node's GPUs stays within it. None is all of them."""
        return devices is not None and all(
            name in self.numbers or (name.startswith("GPU-") and any(u.startswith(name) for u in self.uuids))
            for name in devices
        )


def partial_allocation(env: Mapping[str, str]) -> Allocation | None:
    """None outside Slurm, and where the job has all of the node's GPUs."""
    numbers = tuple(re.findall(r"\d+", env.get("SLURM_STEP_GPUS") or env.get("SLURM_JOB_GPUS", "")))
    if not numbers:
        return None
    # Under Slurm's device limits NVML shows the job's own GPUs alone, numbered from 0 as in this variable.
    gpus = Nvml().read() or []
    seen = [find_gpu(gpus, name) for name in env.get("CUDA_VISIBLE_DEVICES", "").split(",")]
    uuids = tuple(gpu.uuid for gpu in seen if gpu and gpu.uuid)
    on_node = max(len(list(Path("/proc/driver/nvidia/gpus").glob("*"))), len(gpus))
    if set(numbers) == set(map(str, range(on_node))):
        return None
    return Allocation(numbers, uuids if len(uuids) == len(numbers) else ())
