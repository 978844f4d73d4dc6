"""Reads the Slurm jobs that version 0.1.0 queued. Their pickles name this module, so its name must stay."""

import base64
import io
import pickle
from collections import namedtuple
from dataclasses import replace
from typing import Any

from taorun.options import Options
from taorun.sweeps.trial import SharedSettings

_OldOptions = namedtuple(
    "_OldOptions",
    "name max_attempts max_time retry_delay min_batch min_gpus gpu_pool deny same_results scale_lr set "
    "reuse raw_data grace hang_timeout notify on_event quiet detach dry_run signatures",
)


class Trial:
    """Gets the attributes of today's `Trial` from the pickle."""


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        renamed = {
            ("taorun.options", "Options"): _OldOptions,
            ("taorun.sweeps.trial", "Order"): SharedSettings,
        }
        return renamed.get((module, name)) or super().find_class(module, name)


def read_old_settings(text: str) -> SharedSettings:
    shared = _Unpickler(io.BytesIO(base64.b64decode(text))).load()
    upgraded: SharedSettings = replace(shared, options=Options(**shared.options._asdict()))
    return upgraded
