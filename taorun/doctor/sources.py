"""The sources of a job's training and validation data, as its spec names them."""

from dataclasses import dataclass, replace

from taorun.doctor.settings import Setting, find_settings
from taorun.tao.job import Job
from taorun.tao.layouts import Settings


@dataclass(frozen=True)
class Source:
    """The paths that belong together. Each setting's value is one path."""

    images: Setting | None = None
    labels: Setting | None = None
    records: Setting | None = None


def sources_of(job: Job, settings: Settings) -> list[Source]:
    sources: dict[tuple[int, ...], Source] = {}
    for role in ("images", "labels", "records"):
        pattern = getattr(settings, role)
        for setting in find_settings(job, pattern) if pattern else ():
            for number, path in enumerate(_paths(setting)):
                key = (*setting.indexes, number)
                sources[key] = replace(sources.get(key, Source()), **{role: replace(setting, value=path)})
    return [sources[key] for key in sorted(sources)]


def _paths(setting: Setting) -> list[str]:
    return list(map(str, setting.value if isinstance(setting.value, list) else [setting.value]))
