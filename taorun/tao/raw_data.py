"""The image and label folders behind TFRecords: reading those instead is how DALI is turned off."""

import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath

from taorun.spec import Spec, SpecError, read_spec
from taorun.tao.job import Job
from taorun.tao.settings import Edit

_SOURCES = "dataset_config.data_sources"
_ASK = "give --raw-data IMAGES LABELS"
_MOST_NEIGHBOURS = 500
_LARGEST_CONVERSION_SPEC = 100_000


class NoRawDataError(Exception):
    """The folders cannot be told. The message says why, and what to give."""


@dataclass(frozen=True)
class RawData:
    """A data source's two folders, as the job sees them."""

    images: str
    labels: str


def with_raw_data(job: Job, given: tuple[str, ...] | None) -> Job:
    """The job with the folders that it would read with DALI off, or with why they cannot be told."""
    if not job.uses_dali:
        return job
    try:
        return replace(job, raw_data=tuple(map(astuple, _find_raw_data(job, given))))
    except NoRawDataError as error:
        return replace(job, raw_data_trouble=str(error))
    except OSError as error:
        return replace(job, raw_data_trouble=f"cannot read {error.filename}; {_ASK}")


def _find_raw_data(job: Job, given: tuple[str, ...] | None) -> list[RawData]:
    """One pair of folders for each of the spec's data sources."""
    sources = _sources(job)
    if given:
        if len(sources) > 1:
            raise NoRawDataError(f"--raw-data names one data set, and the spec has {len(sources)}")
        return [RawData(*(_as_job_sees(job, folder) for folder in given))]
    found = [_from_source(job, source) or _from_conversion_specs(job, source) for source in sources]
    if len(set(found)) < len(found):
        raise NoRawDataError("cannot tell which folders belong to which of the spec's data sources")
    return found


def raw_data_edits(job: Job) -> Iterator[Edit]:
    """The edits that make a job read its folders, and not its TFRecords."""
    for source, (images, labels) in zip(_sources(job), job.raw_data, strict=False):
        yield job.edit(f"{source}.image_directory_path", images)
        yield job.edit(f"{source}.label_directory_path", labels)
        yield job.edit(f"{source}.tfrecords_path", None)
    # DALI keeps occluded boxes whatever this says; the plain loader would drop them.
    yield job.edit("dataset_config.include_difficult_in_training", True)


def _sources(job: Job) -> list[str]:
    count = job.spec.count(_SOURCES) if job.spec else 0
    return [_SOURCES] if count == 1 else [f"{_SOURCES}[{index}]" for index in range(count)]


def _as_job_sees(job: Job, folder: str) -> str:
    if folder.startswith("/") and _is_folder(job, folder):
        return folder
    if (inside := job.site.from_host(Path(folder))) and _is_folder(job, inside):
        return inside
    raise NoRawDataError(f"--raw-data names {folder}, which is no folder that the job can see")


def _is_folder(job: Job, folder: str) -> bool:
    path = job.to_host(folder)
    return path is not None and path.is_dir()


def _from_source(job: Job, source: str) -> RawData | None:
    images, labels = (job.text(f"{source}.{kind}_directory_path") for kind in ("image", "label"))
    if images and labels and _is_folder(job, images) and _is_folder(job, labels):
        return RawData(images, labels)
    return None


def _from_conversion_specs(job: Job, source: str) -> RawData:
    records = job.text(f"{source}.tfrecords_path") or ""
    if _picks_some_folds(job, records):
        raise NoRawDataError(f"{records} picks some folds only, and the folders hold them all; {_ASK}")
    held_out = {leaf.value for leaf in job.leaves if "validation_data_sources" in leaf.path}
    candidates = {
        folders: path
        for path, spec in _neighbours(job)
        if (folders := _kitti_folders(spec))
        and (folders.images not in held_out or "train" in path.name)
        and _is_folder(job, folders.images)
        and _is_folder(job, folders.labels)
    }
    # Only `dataset_convert -o` ties a conversion spec to its records, so check each guess against them.
    sample = _sample_of(job, records)
    fitting = [folders for folders in candidates if _may_have_made(job, folders, sample)]
    split = re.search(r"train|val|test", PurePosixPath(records).name)
    if len(fitting) > 1 and split:
        fitting = [folders for folders in fitting if split[0] in candidates[folders].name]
    if len(fitting) != 1:
        how_many = (
            "several conversion specs beside the spec name"
            if fitting
            else "no conversion spec beside the spec names"
        )
        raise NoRawDataError(f"{how_many} KITTI image and label folders for these TFRecords; {_ASK}")
    return fitting[0]


def _neighbours(job: Job) -> Iterator[tuple[Path, Spec]]:
    for path in sorted(islice(job.spec_path.parent.glob("*"), _MOST_NEIGHBOURS)) if job.spec_path else ():
        try:
            is_small_file = path.is_file() and path.stat().st_size < _LARGEST_CONVERSION_SPEC
            if is_small_file and b"kitti_config" in path.read_bytes().replace(b"\0", b""):  # UTF-16 too
                yield path, read_spec(path)
        except (OSError, SpecError):
            continue


def _kitti_folders(spec: Spec) -> RawData | None:
    keys = ("root_directory_path", "image_dir_name", "label_dir_name")
    root, images, labels = (spec.get(f"kitti_config.{key}") for key in keys)
    if isinstance(root, str) and isinstance(images, str) and isinstance(labels, str):
        return RawData(str(PurePosixPath(root, images)), str(PurePosixPath(root, labels)))
    return None


def _record_files(job: Job, pattern: str) -> list[Path]:
    """The shards that the pattern picks, and their siblings of other folds."""
    path = job.to_host(pattern)
    if path is None:
        return []
    stem = re.split(r"[*?\[]|-fold", path.name)[0]
    return sorted(file for file in path.parent.glob("*") if file.name.startswith(stem) and file.is_file())


def _picks_some_folds(job: Job, pattern: str) -> bool:
    name = PurePosixPath(pattern).name
    folds = [file for file in _record_files(job, pattern) if "-fold-" in file.name and file.stat().st_size]
    if not folds:
        return re.search(r"-fold-\d", name) is not None
    return not all(fnmatchcase(file.name, name) for file in folds)


def _sample_of(job: Job, pattern: str) -> str | None:
    """The first record's `frame/id`, which is IMAGE_FOLDER/STEM."""
    for file in _record_files(job, pattern)[:20]:
        with file.open("rb") as stream:
            head = stream.read(16 << 20)
        # A map entry: the key, then a Feature, a BytesList and the bytes, each with a one-byte length.
        if entry := re.search(rb"\x0a\x08frame/id\x12[\x00-\x7f]\x0a[\x00-\x7f]\x0a([\x00-\x7f])", head):
            return head[entry.end() : entry.end() + entry[1][0]].decode(errors="replace")
    return None


def _may_have_made(job: Job, folders: RawData, sample: str | None) -> bool:
    labels = job.to_host(folders.labels)
    return sample is None or (labels is not None and (labels / f"{PurePosixPath(sample).name}.txt").exists())
