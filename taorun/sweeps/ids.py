"""The ids of sweeps and trials. Records and folders hold them, so their recipes must never change."""

import hashlib
import json
from pathlib import Path

from taorun.journal.sweep import SweepJournal, Trial, Values
from taorun.masking import Masker
from taorun.runtime.command import Command
from taorun.tao.job import Job
from taorun.tao.secrets import WANDB_KEY


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def sweep_id_of(identity: Path | list[str]) -> str:
    """A sweep's id: by its file, or else by its name and its command."""
    return digest(str(identity))[:8]


def fingerprint(command: Command, job: Job) -> str:
    """A hash of all that trials share. Comments and layout are no part of it, and neither is a secret.

    Another image is another TAO, but a container's other options may be mended between two starts.
    """
    leaves = sorted(f"{leaf.path}: {leaf.value}" for leaf in job.leaves)
    shared = [
        command.network,
        *job.arguments.words,
        str(job.to_host(job.results)),
        *leaves,
        *command.info.images,
    ]
    # Version 0.1.0 hashed two with the rest: a key that begins with $, and W&B's in a spec.
    secrets = ((text, name) for text, name in command.secrets() if text[:1] != "$" and name != WANDB_KEY)
    return digest(Masker(secrets).words(shared))


def trial_for(journal: SweepJournal, values: Values) -> Trial:
    """The trial of these values. It keeps its id and its number however the sweep grows."""
    # It starts with a letter, so that no spreadsheet takes it for a number.
    trial_id = "t" + digest([journal.definition.salt, journal.definition.base, values])[:12]
    return Trial(trial_id, journal.number_for(trial_id), values)


def folder_name(trial: Trial) -> str:
    return f"trial-{trial.number:03d}-{trial.id[1:7]}"
