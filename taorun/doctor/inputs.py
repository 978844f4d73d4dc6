"""Which of a job's settings name something that training reads."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from taorun.lazy import lazy_pattern
from taorun.tao.job import Job
from taorun.tao.shell import is_unresolved

# One spec serves every action, and most of what the others read does not exist before training.
_OTHER_ACTIONS = lazy_pattern(
    r"(^|[._])(evaluat(e|or)|test|testing|infer|inference|export|trt|prune|calibration|quantize|distill"
    r"|convert|kpi|kpiset|retrain(?=\.))([._]|$)"
    r"|^eval_config\.(model_path|eval_dataset_path)$"
)
_OUTPUTS = lazy_pattern(
    r"(^|[._])(results?|outputs?|out|save|dump|logs?|cache|tmp|work)([._]|$)|(checkpoint|model)_dir$"
)
_PLACEHOLDER = lazy_pattern(r"(?i)/path/to\b|<[^>]*>|\?\?\?|\{|%")
_PREFIXES = lazy_pattern(r"tfrecord|pattern")


class Input(NamedTuple):
    setting: str
    path: str  # absolute, as the job sees it
    line: int | None  # in the spec; None on the command line

    @property
    def may_be_prefix(self) -> bool:
        return bool(_PREFIXES.search(self.setting))


def inputs_of(job: Job) -> Iterator[Input]:
    """A relative path is left out: TAO joins many to a root of their own, and tutorials use `DATADIR/...`."""
    for setting, line in _settings(job):
        if _OTHER_ACTIONS.search(setting) or _OUTPUTS.search(setting) or _is_switched_off(job, setting):
            continue
        value = job.value(setting)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, str) and _is_plain_path(item):
                yield Input(setting, item, line)


def _settings(job: Job) -> Iterator[tuple[str, int | None]]:
    overrides = dict.fromkeys(job.arguments.overrides())
    yield from ((setting, None) for setting in ("-m", *overrides))
    for leaf in job.leaves:
        dotted = re.sub(r"\[(\d+)\]", r".\1", leaf.path) + "."  # as an override spells an index
        if "/" in str(leaf.value) and not any(dotted.startswith(f"{each}.") for each in overrides):
            yield leaf.path, leaf.line


def _is_switched_off(job: Job, setting: str) -> bool:
    if task := re.search(r"\.(classify|segment)\.", setting):  # visual_changenet has a block for each
        return job.text("task") not in (None, task[1])
    return setting == "model.pruned_graph_path" and job.value("model.load_pruned_graph") is False


def _is_plain_path(text: str) -> bool:
    return (
        text.startswith("/")
        and text.isprintable()
        and not is_unresolved(text)
        and not _PLACEHOLDER.search(text)
    )
