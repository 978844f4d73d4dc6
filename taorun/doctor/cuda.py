"""The driver and the GPUs against the CUDA in the job's container. docs/doctor.md gives the sources."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from taorun.findings import Finding
from taorun.host.gpus import Gpu
from taorun.releases import needs_of, release_in

Version = tuple[int, int]

_OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}  # by major CUDA version
_OLDEST_CAPABILITY = {11: (3, 5), 12: (5, 0), 13: (7, 5)}  # likewise
_FIRST_CUDA = {8: (11, 0), 9: (11, 8), 10: (12, 8), 12: (12, 8)}  # by major compute capability
_PASCAL = (6, 0)  # TAO supports nothing older
# Data centre GPUs can run a newer CUDA through the compatibility libraries in NVIDIA's images.
_WITHOUT_FORWARD_COMPATIBILITY = re.compile(r"GeForce|TITAN", re.IGNORECASE)


@dataclass(frozen=True)
class Toolkit:
    version: Version | None = None
    intended_driver: int | None = None  # the branch that the image was made for
    oldest_capability: Version | None = None  # that its PyTorch is built for

    @classmethod
    def from_env(cls, env: Mapping[str, str]) -> "Toolkit":
        """The toolkit, going by the variables that NVIDIA's images set."""
        intended = _version(env.get("CUDA_DRIVER_VERSION", ""))
        built_for = filter(None, map(_version, re.split(r"[ ;]", env.get("TORCH_CUDA_ARCH_LIST", ""))))
        version = _version(env.get("CUDA_VERSION", ""))
        return cls(version, intended[0] if intended else None, min(built_for, default=None))

    @classmethod
    def from_tag(cls, image: str) -> "Toolkit":
        """The toolkit, going by the image's release. The launcher's will not do: 6 runs images of 5.0."""
        if not (needs := needs_of(release_in(image))):
            return cls()
        return cls(needs.cuda, needs.driver, needs.capability if image.endswith("-pyt") else None)

    def __str__(self) -> str:
        return f"the container's CUDA {_dotted(self.version)}" if self.version else "the container"


def check_driver(toolkit: Toolkit, driver: str | None, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    if not (installed := _version(driver or "")):
        yield Finding("driver", "unknown", "NVML does not report the driver's version", "see nvidia-smi")
        return
    oldest = _OLDEST_DRIVER.get(toolkit.version[0]) if toolkit.version else None
    wanted = toolkit.intended_driver or oldest
    upgrade = f"install driver {wanted} or newer, or use an older TAO release"
    if wanted is None:
        message = f"driver {driver}; what {toolkit} needs is not known"
        yield Finding(
            "driver", "unknown", message, "run taorun doctor COMMAND after docker pull of the container image"
        )
    elif oldest and installed[0] < oldest:
        message = f"driver {driver} is too old for {toolkit}, which needs {oldest}"
        if any(_WITHOUT_FORWARD_COMPATIBILITY.search(gpu.name or "") for gpu in gpus):
            yield Finding("driver", "error", message, upgrade)
        else:
            yield Finding("driver", "warning", f"{message} or forward compatibility", upgrade)
    elif installed[0] < wanted:
        message = f"driver {driver} is older than {wanted}, which {toolkit} was made for"
        yield Finding("driver", "warning", message, upgrade)
    else:
        yield Finding("driver", "ok", f"driver {driver} suits {toolkit}")


def check_architecture(toolkit: Toolkit, gpus: Sequence[Gpu]) -> Iterator[Finding]:
    for name, capability in dict.fromkeys((gpu.name or "a GPU", gpu.capability) for gpu in gpus):
        if capability is None:
            yield Finding(
                "architecture",
                "unknown",
                f"NVML does not report the compute capability of {name}",
                "see nvidia-smi",
            )
        else:
            yield _judge(f"{name} (compute capability {_dotted(capability)})", capability, toolkit)


def _judge(gpu: str, capability: Version, toolkit: Toolkit) -> Finding:
    cuda, first = toolkit.version, _FIRST_CUDA.get(capability[0])
    if cuda and capability < (toolkit.oldest_capability or _OLDEST_CAPABILITY.get(cuda[0], (0, 0))):
        fix = "use a newer GPU, or an older TAO release"
        return Finding("architecture", "error", f"{gpu} is too old for {toolkit}", fix)
    if capability < _PASCAL:
        return Finding("architecture", "warning", f"{gpu} is older than TAO supports", "use a newer GPU")
    if cuda is None:
        message = f"{gpu}; the container's CUDA is not known"
        return Finding(
            "architecture",
            "unknown",
            message,
            "run taorun doctor COMMAND after docker pull of the container image",
        )
    if first and cuda < first:  # only kernels that ship as PTX can run
        fix = f"use a container image with CUDA {_dotted(first)} or newer, or an older GPU"
        return Finding("architecture", "warning", f"{gpu} is newer than {toolkit}", fix)
    return Finding("architecture", "ok", f"{gpu} suits {toolkit}")


def _version(text: str) -> Version | None:
    found = re.match(r"(\d{1,4})\.(\d{1,4})", text)
    return (int(found[1]), int(found[2])) if found else None


def _dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"
