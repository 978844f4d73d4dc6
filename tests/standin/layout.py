"""Where a stage keeps the files that its programs share."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    folder: Path

    @property
    def machine(self) -> Path:
        return self.folder / "machine.json"

    @property
    def calls(self) -> Path:
        return self.folder / "calls.jsonl"

    @property
    def engine_socket(self) -> Path:
        """A link to the socket, whose own path must be short."""
        return self.folder / "engine.sock"

    @property
    def containers(self) -> Path:
        return self.folder / "containers"

    @property
    def networks(self) -> Path:
        """The commands that TAO's image has on its PATH."""
        return self.folder / "networks"

    @property
    def tools(self) -> Path:
        """Links to the machine's basic commands, so that its own `docker` and `tao` stay off PATH."""
        return self.folder / "tools"
