"""TOML files as people save them."""

from pathlib import Path
from typing import Any

import tomli  # compiled, and so much quicker than the standard library's copy of it

from taorun.encoding import encoding_of


def read_toml(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError where the file is not TOML."""
    data = path.read_bytes()
    try:
        return tomli.loads(data.decode(encoding_of(data)))
    except RecursionError:
        raise ValueError("nested too deeply") from None
