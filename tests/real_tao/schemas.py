"""Asks TAO's real Hydra schemas whether they take a spec and its overrides."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.real_tao import backend


@dataclass(frozen=True)
class Verdict:
    """True where the schema took the spec. `config` is then what training would get, `${...}` unresolved."""

    config: dict | None = None
    error: str | None = None

    def __bool__(self):
        return self.error is None


def accepts(network, spec_path, overrides=()):
    return accepts_each([(network, spec_path, overrides)])[0]


def accepts_each(cases):
    """A verdict for each (network, spec path, overrides), all from one process."""
    backend.require_backend()
    request = [(network, str(Path(spec).resolve()), list(overrides)) for network, spec, overrides in cases]
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch) / "verdicts.json"
        subprocess.run(
            [backend.PYTHON, "-W", "ignore", backend.INSIDE / "compose.py", answer],
            input=json.dumps(request).encode(),
            env=backend.environment(home=scratch),
            check=True,
        )
        return [Verdict(**verdict) for verdict in json.loads(answer.read_text())]
