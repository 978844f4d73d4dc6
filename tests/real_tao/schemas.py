"""Asks TAO's real Hydra schemas whether they take a spec and its overrides."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from tests.real_tao.backends import INSIDE, PYTORCH


def configurations(cases):
    """What training would get for each (network, spec path, overrides), with `${...}` unresolved."""
    request = [(network, str(spec), list(overrides)) for network, spec, overrides in cases]
    with tempfile.TemporaryDirectory() as scratch:
        answer = Path(scratch) / "verdicts.json"
        subprocess.run(
            [PYTORCH.python, "-W", "ignore", INSIDE / "pytorch" / "compose.py", answer],
            input=json.dumps(request).encode(),
            env=PYTORCH.environment() | {"HOME": scratch},
            check=True,
        )
        verdicts = json.loads(answer.read_text())
    refusals = [
        (*case, each["error"]) for case, each in zip(request, verdicts, strict=True) if "error" in each
    ]
    assert not refusals, refusals
    return [each["config"] for each in verdicts]


def networks_with_a_schema():
    schemas = PYTORCH.folder.glob("lib/python3.*/site-packages/nvidia_tao_pytorch/config/*/default_config.py")
    return sorted(
        path.parent.name for path in schemas if re.search(r"class \w*ExperimentConfig", path.read_text())
    )
