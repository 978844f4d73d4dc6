"""The checkpoints in a results folder, and whether each was written to its end."""

import os
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from taorun.plan import Checkpoint
from taorun.tao.job import Job
from taorun.tao.networks import Network

_SUBFOLDERS = ("", "weights", "train", "train/checkpoints")
_NUMBERS = re.compile(r"\d+(_step_\d+)?(?=\.\w+$)")
_HDF5 = b"\x89HDF\r\n\x1a\n"
# An encrypted checkpoint shows nothing but its size, which hardly varies within a run.
_LEAST_SHARE_OF_PREVIOUS = 0.98


@dataclass(frozen=True)
class Listing:
    """What a results folder holds."""

    checkpoints: tuple[Checkpoint, ...] = ()  # oldest first
    has_latest_link: bool = False  # from release 5.5, PyTorch networks resume from one by themselves


def list_folder(job: Job, results: str | None) -> Listing | None:
    """What a results folder holds, or None where the host cannot look."""
    root = job.to_host(results)
    if results is None or root is None:
        return None
    try:
        files = [path for subfolder in _SUBFOLDERS for path in _entries(root / subfolder)]
    except OSError:
        return None
    described = (_describe(job.network, results, root, path) for path in files)
    found = sorted((each for each in described if each), key=lambda each: each.order)
    checked = []
    previous: dict[str, tuple[int, int]] = {}  # size and time, by series: a folder may hold several models
    for checkpoint in found:
        series = _NUMBERS.sub("", checkpoint.name)
        size, written_ns = previous.get(series, (0, 0))
        complete, size = _is_complete(
            root / checkpoint.name, size if written_ns <= checkpoint.written_ns else 0
        )
        checked.append(structs.replace(checkpoint, complete=complete))
        if complete and checkpoint.is_trained:
            previous[series] = size, checkpoint.written_ns
    return Listing(tuple(checked), any(path.name.endswith("_latest.pth") for path in files))


def last_change_ns(job: Job, results: str | None) -> int:
    """When a checkpoint was last added: far cheaper than looking at each."""
    root, latest = job.to_host(results), 0
    for subfolder in _SUBFOLDERS if root else ():
        with suppress(OSError):
            latest = max(latest, Path(root or "", subfolder).stat().st_mtime_ns)
    return latest


def final_model(job: Job, results: str | None, checkpoints: Sequence[Checkpoint]) -> Path | None:
    """The file that a finished training leaves as its model, given the checkpoints that it wrote."""
    root = job.to_host(results)
    if root is None:
        return None
    named = job.text("-n")
    found = (path for pattern in job.network.model for path in root.glob(pattern))
    # The newest of any suffix, since the folder may hold models of earlier runs.
    if files := [path for path in found if ".epoch-" not in path.name and named in (None, path.stem)]:
        return max(files, key=lambda path: path.stat().st_mtime_ns)
    if job.is_true(job.network.keeps_only_best):
        checkpoints = [each for each in checkpoints if "_best_" in each.name] or checkpoints
    return root / checkpoints[-1].name if checkpoints else None


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def _describe(network: Network, results: str, root: Path, path: Path) -> Checkpoint | None:
    match = re.fullmatch(network.checkpoint, path.name) if network.checkpoint else None
    if match is None:
        return None
    numbers = {name: int(digits) for name, digits in match.groupdict().items() if digits}
    # An error before the first step also leaves a checkpoint.
    epoch = 0 if numbers.get("step") == 0 else numbers.get("epoch", numbers.get("index", -1) + 1)
    beside = [path.with_suffix(suffix) for suffix in network.weights_suffixes] or [path]
    weights = next((str(file.relative_to(root)) for file in beside if _is_complete(file, 0)[0]), None)
    try:
        written_ns = path.stat().st_mtime_ns
    except OSError:
        return None
    return Checkpoint(
        results, str(path.relative_to(root)), epoch, numbers.get("step", 0), True, written_ns, weights
    )


def _is_complete(path: Path, previous_size: int) -> tuple[bool, int]:
    """Whether a checkpoint was written to its end, and its size."""
    try:
        is_folder = path.is_dir()
        size = sum(file.stat().st_size for file in path.rglob("*")) if is_folder else path.stat().st_size
        head = b""
        if not is_folder and os.access(path, os.R_OK):
            with path.open("rb") as file:
                head = file.read(64)
    except OSError:
        return False, 0
    if head.startswith(b"PK\x03\x04"):
        return zipfile.is_zipfile(path), size
    if head.startswith(_HDF5) and (end := _hdf5_end(head)) and end > size:
        return False, size
    # HDF5 updates that address last, so a file that was never closed passes the test above.
    return size > 0 and size >= previous_size * _LEAST_SHARE_OF_PREVIOUS, size


def _hdf5_end(head: bytes) -> int | None:
    """The superblock's end-of-file address, for the usual eight-byte offsets."""
    if len(head) < 56:
        return 56
    version = head[8]
    offset_size, at = (head[13], 40 + 4 * version) if version < 2 else (head[9], 28)
    return int.from_bytes(head[at : at + 8], "little") if offset_size == 8 else None
