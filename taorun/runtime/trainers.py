"""Finds the processes that train, and sends them SIGINT.

TAO's entry point starts a trainer. On Ctrl-C it kills the trainer or exits over it, whatever that is saving.
A signal to the trainer alone lets it save, and the entry point then ends by itself.
"""

import os
import re
import signal
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import psutil

from taorun.runtime.containers import Container
from taorun.runtime.shell import SHELLS

# They stand between the two, and would answer a signal by ending everything below them.
_GO_BETWEENS = {*SHELLS, "mpirun", "mpiexec", "orterun", "orted", "horovodrun", "torchrun", "tee"}
# Lists nothing where the container shares its process ids with the host, lest a stranger be signalled.
_LIST_INSIDE = r"""
[ "$(readlink /proc/self/ns/pid)" != "$1" ] || exit 1
ours=$(cat /proc/self/cgroup)
for process in /proc/[0-9]*; do
    [ "$(cat "$process/cgroup")" = "$ours" ] || continue
    cat "$process/status"
    printf 'Words:'; tr '\0\n' '\t ' < "$process/cmdline"; printf '\n\f'
done 2> /dev/null
true
"""


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    words: tuple[str, ...]  # none once it has died
    ignores_interrupt: bool = False


@dataclass(frozen=True)
class Trainers:
    """The trainers of one job, on the host or in its container."""

    pids: frozenset[int]
    _list: Callable[[], Sequence[Process]]
    _interrupt: Callable[[Iterable[int]], None]

    def interrupt(self) -> None:
        self._interrupt(self.pids)

    def have_ended(self) -> bool:
        return not any(each.words and each.pid in self.pids for each in self._list())


def trainers_on_host(members: Callable[[], set[psutil.Process]], network: str) -> Trainers | None:
    def listed() -> list[Process]:
        return list(filter(None, map(_read_process, members())))

    def interrupt(pids: Iterable[int]) -> None:
        for process in members():
            with suppress(psutil.Error):
                if process.pid in pids:
                    process.send_signal(signal.SIGINT)

    pids = frozenset(filter(_may_signal, choose_trainers(listed(), network, or_entry_point=False)))
    return Trainers(pids, listed, interrupt) if pids else None


def trainers_in(container: Container, network: str) -> Trainers | None:
    """Asks inside, where they are neither hidden nor another user's."""

    def listed() -> list[Process]:
        text = container.run_shell(_LIST_INSIDE, str(Path("/proc/self/ns/pid").readlink()))
        return list(filter(None, map(_parse, text.split("\f"))))

    def interrupt(pids: Iterable[int]) -> None:
        container.run_shell('kill -INT "$@"', *map(str, pids))

    # Without a terminal in the container, no Ctrl-C would reach even the entry point.
    pids = frozenset(choose_trainers(listed(), network, or_entry_point=True))
    return Trainers(pids, listed, interrupt) if pids else None


def choose_trainers(processes: Sequence[Process], network: str, *, or_entry_point: bool) -> list[int]:
    """The processes below `NET train`. Those that wrap it have the same words, so the deepest counts."""
    by_pid = {each.pid: each for each in processes if each.words}

    def ancestors(process: Process) -> Iterable[Process]:
        while (parent := by_pid.get(process.parent)) and parent is not process:
            yield (process := parent)

    named = [each for each in by_pid.values() if _names_training(each.words, network)]
    wrappers = {above.pid for each in named for above in ancestors(each) if above.words != each.words}
    entries = {each.pid for each in named} - wrappers
    below = [each for each in by_pid.values() if any(above.pid in entries for above in ancestors(each))]
    chosen = [each for each in below if not _is_go_between(each.words)]
    chosen = chosen or [by_pid[pid] for pid in entries if or_entry_point]
    return [each.pid for each in chosen if not each.ignores_interrupt]


def _names_training(words: Sequence[str], network: str) -> bool:
    return any(Path(word).stem == network and action == "train" for word, action in pairwise(words))


def _is_go_between(words: Sequence[str]) -> bool:
    is_script = Path(words[0]).name in SHELLS and not any(word.startswith("-") for word in words[1:2])
    return not is_script and not _GO_BETWEENS.isdisjoint(Path(word).name for word in words[:2])


def _read_process(process: psutil.Process) -> Process | None:
    with suppress(OSError, psutil.Error):
        status = Path(f"/proc/{process.pid}/status").read_text(errors="replace")
        return _parse(status + "Words:" + "\t".join(process.cmdline()).replace("\n", " "))
    return None


def _parse(status: str) -> Process | None:
    """A process from its status file, with a last line of its words."""
    fields = dict(re.findall(r"^(Pid|PPid|SigIgn|Words):(.*)", status, re.MULTILINE))
    if len(fields) < 4:
        return None
    is_deaf = bool(int(fields["SigIgn"], 16) >> (signal.SIGINT - 1) & 1)
    words = tuple(filter(None, fields["Words"].split("\t")))
    return Process(int(fields["Pid"]), int(fields["PPid"]), words, is_deaf)


def _may_signal(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
