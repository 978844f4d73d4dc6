"""Checks the models that a job loads: that each is one, is whole, and has the spec's backbone."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from taorun.doctor.backbones import Backbone, backbone_called, backbone_with, keras_layers, pytorch_layers
from taorun.doctor.job_files import JobFiles, UnreadableError
from taorun.doctor.settings import Setting, find_settings
from taorun.findings import Finding, size_text
from taorun.tao.checkpoints import HDF5_SIGNATURE, is_cut_short
from taorun.tao.job import Job

_ZIP = b"PK\x03\x04"
_NOT_MODELS = {
    b"<!doctype": "is a web page",
    b"<html": "is a web page",
    b"<?xml": "is a server's error message",
    b'{"': "is a server's error message",
    b"version https://git-lfs": "is only a Git LFS pointer",
}
_AGAIN = "download or copy it again"


def check_models(job: Job) -> Iterator[Finding]:
    files = JobFiles(job.site)
    for setting in _models(job, files):
        try:
            yield from _check_model(job, files, setting)
        except UnreadableError as error:
            fix = (
                "taorun try lets TAO itself read it"
                if error.is_hidden
                else "name a model that the job can read"
            )
            yield Finding("model", "unknown" if error.is_hidden else "error", f"{error} ({setting})", fix)


def encrypted_models(job: Job) -> Iterator[Setting]:
    """Release 5 also gives the name .tlt to files that are not encrypted."""
    files = JobFiles(job.site)
    for setting in _models(job, files):
        with suppress(UnreadableError):
            path = str(setting.value)
            if path.endswith(".tlt") and not _head(files, path).startswith((_ZIP, HDF5_SIGNATURE)):
                yield setting


def loads_quantized_model(job: Job) -> bool:
    files = JobFiles(job.site)
    return any("qdq" in name for each in _models(job, files) for name in _layers(files, str(each.value)))


def _models(job: Job, files: JobFiles) -> list[Setting]:
    """Those that are there. The check of paths tells of the others."""
    network = job.network
    names = dict.fromkeys(
        filter(None, (network.weights, network.backbone_weights, network.pruned, network.resume))
    )
    return [each for name in names for each in find_settings(job, name) if files.exists(str(each.value))]


def _check_model(job: Job, files: JobFiles, setting: Setting) -> Iterator[Finding]:
    path = str(setting.value)
    subject = f"{files.shown(path)} ({setting})"
    if files.is_folder(path):  # TensorFlow's own checkpoints are folders
        for name in sorted(each for each in files.names(path) if each.endswith((".hdf5", ".pth")))[:1]:
            fix = f"did you mean {path.rstrip('/')}/{name}?"
            yield Finding("model", "error", f"{subject} is a folder; TAO stops at the start", fix)
    elif damage := _damage(files, path):
        yield Finding("model", "error", f"{subject} {damage}; TAO stops, and may blame the key", _AGAIN)
    else:
        found, wanted = backbone_with(_layers(files, path)), _wanted_backbone(job, setting)
        if found and wanted and _differ(found, wanted):
            yield _other_backbone(job, subject, found, wanted)
        else:
            yield Finding(
                "model", "ok", f"{subject}, {size_text(files.size(path))}" + f", {found}" * bool(found)
            )


def _damage(files: JobFiles, path: str) -> str | None:
    if not (head := _head(files, path)):
        return "is empty"
    if what := next((what for start, what in _NOT_MODELS.items() if head.lower().startswith(start)), None):
        return what
    if path.endswith(".hdf5") and not head.startswith(HDF5_SIGNATURE):
        return "is a zip archive" if head.startswith(_ZIP) else "is no HDF5 file"
    return "is cut short" if is_cut_short(Path(files.on_host(path)).resolve()) else None


def _head(files: JobFiles, path: str) -> bytes:
    with files.open(path) as file:
        return file.read(64)


def _layers(files: JobFiles, path: str) -> set[str]:
    """Empty where they cannot be read, as in an encrypted file."""
    with suppress(Exception), files.open(path) as file:  # the readers raise whatever a strange file leads to
        return keras_layers(file) if _head(files, path).startswith(HDF5_SIGNATURE) else pytorch_layers(file)
    return set()


def _wanted_backbone(job: Job, setting: Setting) -> Backbone | None:
    """None for a model that brings its own graph."""
    network = job.network
    if setting.name not in (network.weights, network.backbone_weights) or job.is_true(
        "model_config.load_graph"
    ):
        return None
    name, depth, *_ = (*network.backbone, None, None)
    return backbone_called(job.text(name) or "", job.count(depth))


def _differ(found: Backbone, wanted: Backbone) -> bool:
    return found.family != wanted.family or bool(found.depth and wanted.depth and found.depth != wanted.depth)


def _other_backbone(job: Job, subject: str, found: Backbone, wanted: Backbone) -> Finding:
    message = f"{subject} holds a {found}, and {job.network.backbone[0]} asks for a {wanted}"
    fix = f"give it the weights of a {wanted}, or make the spec's backbone a {found}"
    lacks_layers = found.family != wanted.family or (found.depth or 0) < (wanted.depth or 0)
    if job.network.needs_own_backbone and lacks_layers:
        return Finding("model", "error", f"{message}; TAO stops at the start", fix)
    return Finding("model", "warning", f"{message}; TAO skips the layers that do not fit", fix)
