"""The variables that steer the launcher, Docker and TAO. A resumed run needs them as they were."""

import os
from collections.abc import Mapping

from taorun.tao.secrets import variable_secrets

_STEERING = (
    *("PATH", "LAUNCHER_MOUNTS", "TAO_", "DOCKER_", "CUDA_", "NVIDIA_", "NCCL_", "TF_", "XLA_"),
    *("APPTAINER_BIND", "SINGULARITY_BIND", "ENROOT_MOUNT_HOME"),
)


def steering_variables() -> dict[str, str]:
    secret = {name for _, name in variable_secrets(os.environ.items())}
    return {
        name: value for name, value in os.environ.items() if name.startswith(_STEERING) and name not in secret
    }


def restore_steering(recorded: Mapping[str, str]) -> None:
    """GPUs assigned now win, since a scheduler may have given the old ones to someone else."""
    current = steering_variables()
    assigned = {name: value for name, value in current.items() if name.endswith("_VISIBLE_DEVICES")}
    for name in current:
        del os.environ[name]
    os.environ.update({**recorded, **assigned})
