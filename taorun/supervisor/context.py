"""What the steps of one supervised run share."""

import math
import time
from dataclasses import dataclass, field

from taorun.host.console import Console
from taorun.host.gpus import Gpu, Nvml
from taorun.journal.events import Noted
from taorun.journal.state import Run
from taorun.journal.writer import Journal
from taorun.retry.facts import Folders
from taorun.retry.start_point import folders_to_list
from taorun.schedule.gpus import visible_gpus
from taorun.supervisor.request import RunRequest
from taorun.tao.checkpoints import list_folder
from taorun.tao.job import Job


@dataclass
class Context:
    """A live run's request, journal, terminal and GPU reader."""

    request: RunRequest
    journal: Journal
    console: Console
    nvml: Nvml
    began: float = field(default_factory=time.monotonic)
    last_attempt_ended: float = field(default_factory=time.monotonic)
    uncopyable: frozenset[str] = frozenset()  # the paths of checkpoints that could not be copied

    @property
    def job(self) -> Job:
        return self.request.job

    @property
    def run(self) -> Run:
        return self.journal.state

    @property
    def time_left(self) -> float:
        """Seconds until --max-time runs out."""
        return self.began + (self.request.options.max_time or math.inf) - time.monotonic()

    def note(self, text: str) -> None:
        """Tells the user, and the record."""
        self.console.say(text)
        self.journal.record(Noted(text))

    def note_nvml_troubles(self) -> None:
        while self.nvml.troubles:
            self.note(self.nvml.troubles.pop(0))

    def read_gpus(self) -> dict[int, Gpu]:
        """The GPUs now, by the numbers that the job knows them by."""
        gpus = self.nvml.read()
        self.note_nvml_troubles()
        return visible_gpus(self.job, gpus)

    def list_folders(self) -> Folders:
        """What the run's results folders hold now."""
        return {folder: list_folder(self.job, folder) for folder in folders_to_list(self.run, self.job)}

    def host_path(self, path: str | None) -> str | None:
        found = self.job.to_host(path)
        return None if found is None else str(found)
