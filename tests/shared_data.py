"""Public logs and tutorials that may lie beside the checkout. Tests skip without them."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

needs_shared = pytest.mark.skipif(not DATA.is_dir(), reason="no ../shared/data beside the checkout")


def rows(name):
    """The rows of a JSON Lines file under the data folder, or none."""
    path = DATA / name
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
