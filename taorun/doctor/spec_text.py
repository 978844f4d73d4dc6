"""Checks what is wrong with a spec whatever its network: its file, and placeholders left in it."""

import os
import re
from collections.abc import Iterator

from taorun.doctor.inputs import is_for_training, is_placeholder
from taorun.doctor.settings import settings_of
from taorun.files import encoding_of
from taorun.findings import Finding
from taorun.tao.job import Job
from taorun.tao.networks import known_networks
from taorun.tao.secrets import is_secret

_NAMES_A_PATH = re.compile(r"(path|dir|file|pattern|tfrecords|checkpoint|weights|_model|_dataset|json)$")
_OPTIONAL = re.compile(r"pretrain|resume|checkpoint|weights|model")


def check_spec_file(job: Job) -> Iterator[Finding]:
    if not (job.spec and job.spec_path and job.network.name in known_networks()):
        return
    encoding, is_yaml = encoding_of(job.spec.data), job.spec.syntax == "yaml"
    if encoding != "utf-8" and not (is_yaml and encoding == "utf-8-sig"):
        trait = "begins with a byte order mark" if encoding == "utf-8-sig" else f"is in {encoding.upper()}"
        message = f"{job.spec_path} {trait}, which TAO cannot read"
        yield Finding("spec", "error", message, "save it as UTF-8 without a BOM")
    if is_yaml and job.network.uses_hydra and job.spec_path.suffix != ".yaml":
        message = f"TAO finds a spec of {job.network.name} only under a name that ends in .yaml"
        yield Finding("spec", "error", message, f"rename {job.spec_path} to {job.spec_path.stem}.yaml")


def check_placeholders(job: Job) -> Iterator[Finding]:
    for setting in settings_of(job):
        if is_secret(setting.name) or not is_for_training(job, setting.name):
            continue
        if setting.value == "???":
            # Hydra keeps the schema's default for it, and data and results have none.
            is_needed = _NAMES_A_PATH.search(setting.name) and not _OPTIONAL.search(setting.name)
            result = "TAO stops without it" if is_needed else "TAO takes its default"
            message = f"{setting} is ???, which marks a value that you must fill in; {result}"
            fix = f"write it there, or add {setting.name}=VALUE to the command"
            yield Finding("spec", "error" if is_needed else "warning", message, fix)
        elif _NAMES_A_PATH.search(setting.name):
            values = setting.value if isinstance(setting.value, list) else [setting.value]
            for text in [each for each in map(str, values) if _is_unfilled(job, each)][:1]:
                message = f'{setting} is "{text}", which is a placeholder'
                # TAO makes a results folder of any name.
                is_output = setting.name.endswith("results_dir")
                fix = "write the absolute path, as the job sees it"
                yield Finding("spec", "warning" if is_output else "error", message, fix)


def _is_unfilled(job: Job, text: str) -> bool:
    return is_placeholder(text) and not os.path.lexists(job.to_host(text) or "")
