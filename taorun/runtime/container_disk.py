"""Reaches a results folder through a container of the job's image, where the host's user may not.

The launcher's jobs run as root unless they are told otherwise, and so their results are root's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from taorun.host.programs import Answer, ask
from taorun.tao.disk import DRAFT, Disk, Entry

_TIME_TO_COPY = 1800
# For each entry, and for each file of a folder: its name, its size and time, and its target.
_LIST = """
for subfolder; do
    for path in "$subfolder"/*; do
        name=${path#./}
        if [ -L "$path" ] || [ ! -d "$path" ]; then set -- "$path"; else set -- "$path"/*; fi
        for part; do
            facts=$(stat -c '%s %.9Y' -- "$part" 2> /dev/null) || continue
            printf '%s\\0%s\\0%s\\0' "$name" "$facts" "$(readlink -- "$path")"
        done
    done
done
"""
_INTO_PLACE = '[ ! -e "$2" ] && [ ! -L "$2" ] && mkdir -p -- "$(dirname -- "$2")" && '
_MOVE = _INTO_PLACE + 'mv -T -- "$1" "$2"'
_COPY = _INTO_PLACE + '{ cp -RP -T -- "$1" "$3" && mv -T -- "$3" "$2" || { rm -rf -- "$3"; false; }; }'


@dataclass(frozen=True)
class ContainerDisk(Disk):
    """Tries the host first. Its containers have no network and no GPU, and see the one folder alone."""

    engine: Sequence[str]
    image: str
    mount: Path  # a folder of the host's that the job has mounted, and that holds the results

    def entries(
        self, root: Path, subfolders: Sequence[str], is_wanted: Callable[[str], bool]
    ) -> list[Entry] | None:
        if (found := super().entries(root, subfolders, is_wanted)) is not None:
            return found
        script = f'cd "$1" 2> /dev/null || exit 0; shift; {_LIST}'
        answer = self._run(script, root, *(subfolder or "." for subfolder in subfolders))
        if answer.status != 0:
            return None
        words, entries = answer.output.split("\0"), dict[str, Entry]()
        for name, facts, link in zip(words[::3], words[1::3], words[2::3], strict=False):
            size, written_ns = map(int, facts.replace(".", "").split())
            so_far = entries.get(name) or Entry(name, 0, written_ns, link or None)
            entries[name] = replace(
                so_far, size=so_far.size + size, written_ns=max(so_far.written_ns, written_ns)
            )
        return [each for name, each in entries.items() if is_wanted(Path(name).name)]

    def copy(self, source: Path, target: Path) -> bool:
        draft = target.with_name(DRAFT)
        return super().copy(source, target) or self._run(_COPY, source, target, draft).status == 0

    def move(self, source: Path, target: Path) -> bool:
        return super().move(source, target) or self._run(_MOVE, source, target).status == 0

    def empty(self, folder: Path) -> None:
        """Removes all that a job has left in a scratch folder."""
        self._run('cd "$1" && rm -rf -- ./* ./.[!.]*', folder)

    def _run(self, script: str, *arguments: Path | str) -> Answer:
        if not all(each.is_relative_to(self.mount) for each in arguments if isinstance(each, Path)):
            return Answer(1)
        options = ("--rm", "--pull", "never", "--network", "none", "-e", "NVIDIA_VISIBLE_DEVICES=void")
        mount = ("-v", f"{self.mount}:/taorun{self.mount}")
        inside = (f"/taorun{each}" if isinstance(each, Path) else each for each in arguments)
        shell = ("--entrypoint", "sh", self.image, "-c", script, "sh", *inside)
        return ask([*self.engine, "run", *options, *mount, *shell], timeout=_TIME_TO_COPY)
