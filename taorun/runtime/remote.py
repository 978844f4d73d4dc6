"""Programs that hand a job to another machine or to a scheduler of their own. They run once, as typed."""

import re
import shutil
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from taorun.errors import HOW_TO_GET_LAUNCHER
from taorun.findings import Finding
from taorun.runtime.base import Invocation, Layer, Runtime, RuntimeInfo
from taorun.tao.site import Site

_API_CLIENT = "NVIDIA's API client, whose jobs run on a server, out of taorun's reach"
_HOW_TO_TRAIN_HERE = (
    "to train on this machine, install the TAO launcher in an environment of its own "
    "(pip install nvidia-tao), or use taorun docker run"
)
_IN_THE_POD = (
    "a job in a pod is out of taorun's reach; put taorun in its container image, in front of the TAO command"
)
_ADVICE = {
    "ssh": "a job on another machine is out of taorun's reach; put taorun there: ssh HOST taorun COMMAND",
    "kubectl": _IN_THE_POD,
    "helm": _IN_THE_POD,
    "cosmos-rl": (
        "cosmos-rl's workers are out of taorun's reach, since its own controller runs them; "
        "put taorun in front of TAO's other networks only"
    ),
    "tao": f"this `tao` is {_API_CLIENT}; {_HOW_TO_TRAIN_HERE}",
    "tao-client": f"this is {_API_CLIENT}; {_HOW_TO_TRAIN_HERE}",
}
_SSH_OPTION_WITH_VALUE = re.compile(r"-[a-zA-Z46]*[BbcDEeFIiJLlmOoPpQRSWw]")
_STARTS_A_POD = {"apply", "create", "exec", "install", "run", "upgrade"}


@dataclass(frozen=True)
class Remote(Runtime):
    programs = tuple(_ADVICE.keys() - {"tao"})  # that name is also the launcher's, which tells them apart

    words: tuple[str, ...]

    @classmethod
    def parse(cls, words: Sequence[str], site: Site) -> list[Layer]:
        return [Layer(cls(tuple(words)), (), site)]

    def wrap(self, inner: Invocation) -> Invocation:
        return replace(inner, argv=self.words)

    def out_of_reach(self) -> str | None:
        program, *rest = self.words
        advice = _ADVICE.get(Path(program).name, _ADVICE["tao"])
        is_ssh = Path(program).name == "ssh"
        values = {at + 1 for at, word in enumerate(rest) if is_ssh and _SSH_OPTION_WITH_VALUE.fullmatch(word)}
        operands = [word for at, word in enumerate(rest) if not word.startswith("-") and at not in values]
        starts_nothing = (
            not operands
            or "--help" in rest
            or any(re.search(r"\btaorun ", f"{word} ") for word in rest)  # it is in its place already
            or (is_ssh and len(operands) == 1)
            or (advice == _IN_THE_POD and _STARTS_A_POD.isdisjoint(operands))
        )
        return None if starts_nothing else advice

    def check_setup(self, info: RuntimeInfo) -> Generator[Finding, None, str | None]:
        if is_api_client(self.words[0], None):
            message = f"`{self.words[0]}` is not the launcher but {_API_CLIENT}"
            yield Finding("launcher", "warning", message, HOW_TO_GET_LAUNCHER)
        return None


def is_api_client(program: str, search_path: str | None) -> bool:
    """Whether it is the `tao` of nvidia-tao-client. The launcher's imports `nvidia_tao_cli`."""
    with suppress(OSError):
        if path := shutil.which(program, path=search_path):
            with Path(path).open("rb") as file:
                return re.search(rb"^from tao_cli\b", file.read(4096), re.MULTILINE) is not None
    return False


def no_training_by_api_client(network: str) -> str:
    return f"`{network}` is not on PATH, and the `tao` there is {_API_CLIENT}; {_HOW_TO_TRAIN_HERE}"
