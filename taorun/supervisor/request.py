"""What to supervise. The command line, Python, `resume` and a sweep's trial each make a `RunRequest`."""

import os
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path

from taorun.config import load_catalogue
from taorun.diagnose import Catalogue
from taorun.journal.steps import split_step_id
from taorun.masking import Masker, Secret
from taorun.options import Options
from taorun.runtime.command import Command, parse_command
from taorun.runtime.host_script import is_script
from taorun.tao.assignments import assign
from taorun.tao.job import Job
from taorun.tao.raw_data import with_raw_data
from taorun.tao.secrets import NOTIFY_URL, variable_secrets
from taorun.tao.settings import Edit


def new_run_id() -> str:
    """Eight hexadecimal digits that no spreadsheet takes for a number, as it would 12345678 or 1234e567."""
    run_id = os.urandom(4).hex()
    return new_run_id() if run_id.replace("e", "").isdecimal() else run_id


@dataclass(frozen=True, repr=False)
class RunRequest:
    """A command and its options. What follows from them is worked out on first use, and may be refused."""

    words: tuple[str, ...]  # what follows `taorun` and its options
    options: Options
    id: str = field(default_factory=new_run_id)
    is_resumed: bool = False  # the run with this id goes on
    is_complete: bool = False  # the words are a whole command line, so no launcher is put in front
    watches_gpus: bool = True
    secrets: tuple[Secret, ...] = ()  # beyond those of the command and the environment
    kept_spec: bytes | None = None  # what a resumed run trains, in place of the file
    workspace: Path | None = None  # for `taorun try`: a scratch folder for the job
    edits: tuple[Edit, ...] = ()  # and what makes the job a short one that writes there

    def __reduce__(self) -> tuple[type["RunRequest"], tuple[object, ...]]:
        """Sends only the fields to another process, which works out the rest again."""
        return RunRequest, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def script_id(self) -> str | None:
        """The id of the script that it is a step of. That run is live while its journal is locked."""
        return step[0] if (step := split_step_id(self.id)) else None

    @cached_property
    def runs_script(self) -> bool:
        return not (self.is_resumed or self.is_complete) and is_script(self.words)

    @cached_property
    def command(self) -> Command:
        command = replace(parse_command(self.words, is_complete=self.is_complete), kept_spec=self.kept_spec)
        return command.with_workspace(self.workspace) if self.workspace else command

    @cached_property
    def job(self) -> Job:
        """The typed job, with the values of --set."""
        job = assign(self.command.job, self.options.set)
        return job.with_edits(self.edits) if self.edits else with_raw_data(job, self.options.raw_data)

    @cached_property
    def catalogue(self) -> Catalogue:
        return load_catalogue(self.options)

    @cached_property
    def masker(self) -> Masker:
        urls = ((url, NOTIFY_URL) for url in self.options.notify)
        return Masker([*self.command.secrets(), *variable_secrets(os.environ.items()), *urls, *self.secrets])
