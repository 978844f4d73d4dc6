"""What one run works with."""

from typing import NamedTuple

from taorun.diagnose import Catalogue
from taorun.host.console import Console
from taorun.host.nvml import Card, Nvml
from taorun.masking import Masker
from taorun.options import Options
from taorun.record.journal import Journal
from taorun.record.run import Run
from taorun.tao.job import Job
from taorun.tao.settings import Settings


class Context(NamedTuple):
    settings: Settings
    options: Options
    catalogue: Catalogue
    masker: Masker
    journal: Journal
    console: Console
    nvml: Nvml
    began: float  # on the monotonic clock

    @property
    def job(self) -> Job:
        return self.settings.job

    @property
    def run(self) -> Run:
        return self.journal.run

    @property
    def deadline(self) -> float | None:
        return None if self.options.max_time is None else self.began + self.options.max_time

    def note(self, text: str) -> None:
        """Tells the user, and the record."""
        self.console.say(text)
        self.journal.write("note", text=text)

    def read_cards(self) -> list[Card] | None:
        cards = self.nvml.read()
        self.tell_nvml_troubles()
        return cards

    def tell_nvml_troubles(self) -> None:
        while self.nvml.troubles:
            self.note(self.nvml.troubles.pop(0))

    def host_path(self, path: str | None) -> str | None:
        found = self.job.to_host(path)
        return None if found is None else str(found)
