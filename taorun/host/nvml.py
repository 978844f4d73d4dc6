"""The GPUs, as NVML tells of them. What it cannot tell is None, never zero."""

import threading
from collections.abc import Mapping
from types import ModuleType
from typing import Any, NamedTuple

_TIMEOUT = 15.0  # a card that has fallen off the bus can hang a call for good


class Card(NamedTuple):
    index: int  # type: ignore[assignment]  # hides tuple.index
    uuid: str | None = None
    name: str | None = None
    capability: tuple[int, int] | None = None
    total_mib: int | None = None
    used_mib: int | None = None
    utilisation: int | None = None
    holders: Mapping[int, int | None] | None = None  # MiB by process id

    def is_called(self, name: str) -> bool:
        """By index, or by UUID as Docker and CUDA take it: whole or its start."""
        return name == str(self.index) or (name.startswith("GPU-") and (self.uuid or "").startswith(name))


class Nvml:
    """Never raises. Each trouble is put in `troubles` once, for the caller to tell and clear."""

    def __init__(self, *, enabled: bool = True) -> None:
        self.troubles: list[str] = []
        self.driver: str | None = None
        self.latest: list[Card] = []  # the last answer, for what does not change, such as names
        self.is_off = not enabled
        self.why_off: str | None = None  # unless it was never enabled
        self._library: ModuleType | None = None
        self._told: set[str] = set()

    def read(self) -> list[Card] | None:
        if self.is_off:
            return None
        answers: list[list[Card] | None] = []
        reader = threading.Thread(target=lambda: answers.append(self._read()), daemon=True)
        reader.start()
        reader.join(_TIMEOUT)
        if not answers:
            self._switch_off("NVML does not answer")
            return None
        self.latest = answers[0] or self.latest
        return answers[0]

    def _read(self) -> list[Card] | None:
        try:
            if self._library is None:
                import pynvml

                pynvml.nvmlInit()
                self._library = pynvml
                self.driver = _text(self._ask("the driver's version", "nvmlSystemGetDriverVersion"))
        except Exception as error:
            self._switch_off(str(error))
            return None
        count = self._ask("the number of GPUs", "nvmlDeviceGetCount")
        return None if count is None else [self._card(index) for index in range(count)]

    def _card(self, index: int) -> Card:
        handle = self._ask(f"GPU {index}", "nvmlDeviceGetHandleByIndex", index)
        if handle is None:
            return Card(index)

        def ask(what: str, call: str) -> Any:
            return self._ask(what, call, handle)

        memory = ask("GPU memory", "nvmlDeviceGetMemoryInfo")
        rates = ask("GPU utilisation", "nvmlDeviceGetUtilizationRates")
        holders = ask("who holds GPU memory", "nvmlDeviceGetComputeRunningProcesses")
        return Card(
            index,
            uuid=_text(ask("a GPU's UUID", "nvmlDeviceGetUUID")),
            name=_text(ask("a GPU's name", "nvmlDeviceGetName")),
            capability=ask("a GPU's architecture", "nvmlDeviceGetCudaComputeCapability"),
            total_mib=memory and memory.total >> 20,
            used_mib=memory and memory.used >> 20,
            utilisation=rates and rates.gpu,
            holders=None if holders is None else {each.pid: _mib(each.usedGpuMemory) for each in holders},
        )

    def _ask(self, what: str, call: str, *arguments: object) -> Any:
        try:
            return getattr(self._library, call)(*arguments)
        except Exception as error:
            if what not in self._told:
                self._told.add(what)
                self.troubles.append(f"NVML cannot tell {what} ({error}); carrying on without")
            return None

    def _switch_off(self, reason: str) -> None:
        self.is_off, self.why_off = True, reason
        self.troubles.append(f"GPUs are not watched ({reason}); carrying on without")


def _text(value: str | bytes | None) -> str | None:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _mib(size: int | None) -> int | None:
    return None if size is None else size >> 20
