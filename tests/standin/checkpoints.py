"""Small files that hold what made them, and that look whole or cut short as the real ones do.

The suffix decides the format: `.hdf5` has a true HDF5 superblock, `.ckzip` is a zip, and `.tlt` is
scrambled with the key. From release 5, unet's `.tlt` is a folder and mask_rcnn's a plain zip.
"""

import io
import json
import struct
import zipfile
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

Packing = Literal["by_suffix", "folder", "zip"]

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_UNDEFINED_ADDRESS = 2**64 - 1
# Version 0: signature, versions and sizes, group ranks, flags, then the base, free-space,
# end-of-file and driver addresses, and room for the root group's entry.
_SUPERBLOCK = struct.Struct("<8s8BHHI4Q40x")
_PAYLOAD_BYTES = 1024
_IN_FOLDER = "model.ckpt-{step}.data-00000-of-00001"


@dataclass(frozen=True)
class Checkpoint:
    batch: int = 0
    epoch: int = 0
    step: int = 0
    loss: float = 20.0
    graph: str = ""  # what detectnet_v2 built its graph from, which names its variables


def save(checkpoint: Checkpoint, path: Path, key: str = "", packing: Packing = "by_suffix") -> None:
    payload = json.dumps({"stand_in": True, **asdict(checkpoint)}).encode().ljust(_PAYLOAD_BYTES)
    path.parent.mkdir(parents=True, exist_ok=True)
    if packing == "folder":
        path.mkdir(exist_ok=True)
        for stale in path.iterdir():
            stale.unlink()
        data = path / _IN_FOLDER.format(step=checkpoint.step)
        data.write_bytes(payload)
        data.with_suffix(".index").write_text("stand-in\n")
        data.with_suffix(".meta").write_text("stand-in\n")
        (path / "checkpoint").write_text(f'model_checkpoint_path: "{data.stem}"\n')
    elif packing == "zip" or path.suffix == ".ckzip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("checkpoint", payload)
    else:
        size = _SUPERBLOCK.size + len(payload)
        addresses = (0, _UNDEFINED_ADDRESS, size, _UNDEFINED_ADDRESS)
        whole = _SUPERBLOCK.pack(_HDF5_SIGNATURE, 0, 0, 0, 0, 0, 8, 8, 0, 4, 16, 0, *addresses) + payload
        path.write_bytes(_scramble(whole, key) if path.suffix == ".tlt" else whole)


def load(path: Path, key: str = "") -> Checkpoint:
    """Raises what TAO raises for a file that is cut short, or for a wrong key."""
    if path.is_dir():
        payload = _data_file(path).read_bytes()
        if len(payload) < _PAYLOAD_BYTES:
            raise OSError("Data loss: Unable to open table file: file is too short to be an sstable")
    elif path.suffix == ".ckzip" or path.read_bytes().startswith(b"PK\3\4"):
        payload = _unzip(path.read_bytes())
    elif path.suffix == ".tlt":
        try:
            payload = _hdf5_payload(_scramble(path.read_bytes(), key))
        except OSError as error:
            raise OSError(
                f"Invalid decryption. {error}. The key used to load the model is incorrect."
            ) from None
    else:
        payload = _hdf5_payload(path.read_bytes())
    fields = json.loads(payload)
    del fields["stand_in"]
    return Checkpoint(**fields)


def truncate(path: Path) -> None:
    file = _data_file(path) if path.is_dir() else path
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])


def _data_file(folder: Path) -> Path:
    return next(folder.glob(_IN_FOLDER.format(step="*")), folder / _IN_FOLDER.format(step=0))


def _unzip(data: bytes) -> bytes:
    try:
        return zipfile.ZipFile(io.BytesIO(data)).read("checkpoint")
    except zipfile.BadZipFile:
        raise ValueError(
            "The zipfile extracted was corrupt. Please check your key "
            "or delete the latest `*.ckzip` and re-run the command."
        ) from None


def _hdf5_payload(data: bytes) -> bytes:
    if len(data) < _SUPERBLOCK.size or not data.startswith(_HDF5_SIGNATURE):
        raise OSError("Unable to open file (file signature not found)")
    stored_eof = _SUPERBLOCK.unpack_from(data)[-2]
    if len(data) < stored_eof:
        raise OSError(
            f"Unable to open file (truncated file: eof = {len(data)}, sblock->base_addr = 0, "
            f"stored_eof = {stored_eof})"
        )
    return data[_SUPERBLOCK.size :]


def _scramble(data: bytes, key: str) -> bytes:
    """Its own inverse. It protects nothing: it only makes the file opaque and the key matter."""
    pad = zlib.crc32(key.encode(), 1).to_bytes(4, "big")
    return bytes(byte ^ pad[index % 4] for index, byte in enumerate(data))
