"""TOML on every supported Python."""

import sys
from pathlib import Path
from typing import Any

from taorun.encoding import encoding_of

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError where the file is not TOML."""
    data = path.read_bytes()
    try:
        return tomllib.loads(data.decode(encoding_of(data)))
    except RecursionError:
        raise ValueError("nested too deeply") from None
