"""Checks the model key. No finding quotes it, and only TAO can tell whether it is the right one."""

import re
from collections.abc import Iterator

from taorun.doctor.models import encrypted_models
from taorun.findings import Finding, Status
from taorun.runtime.base import RuntimeInfo
from taorun.tao.arguments import flag_named
from taorun.tao.job import Job
from taorun.tao.secrets import key_setting

_SET_IT = "set the variable that holds the key, as in export KEY=..."
_OVERRIDE = re.compile(r"\+{0,2}[a-z_]+(\.\w+)*=[^=]")


def check_key(job: Job, info: RuntimeInfo) -> Iterator[Finding]:
    key = "".join(job.arguments.texts("-k")[-1:])
    encrypted = next(encrypted_models(job), None)
    if not job.arguments.has("-k"):
        if encrypted and not (key_setting(job) or job.value("encryption_key")):
            message = f"{encrypted} names an encrypted model, and the job has no key; TAO cannot load it"
            yield Finding("key", "warning", message, "give the key that the model was saved with")
    elif not job.arguments.texts("-k") or flag_named(key.partition("=")[0]) or _OVERRIDE.match(key):
        message = (
            "no key follows -k, as when $KEY is not set; TAO stops, or takes the next argument as the key"
        )
        yield Finding("key", "error", message, _SET_IT)
    elif not key.strip():
        status: Status = "error" if info.drops_empty_words or encrypted else "warning"
        result = "the launcher drops the empty argument" if info.drops_empty_words else "no .tlt would load"
        yield Finding("key", status, f"the key after -k is empty, as when $KEY is not set; {result}", _SET_IT)
    else:
        yield Finding("key", "ok", "a key is given; only TAO can tell whether it is right")
