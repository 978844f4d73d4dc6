"""TOML on every supported Python."""

import sys
from pathlib import Path
from typing import Any

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib


def read_toml(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError where the file is not TOML."""
    data = path.read_bytes()
    # Windows editors add a byte order mark, which TOML does not allow.
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        return tomllib.loads(data.decode(encoding))
    except RecursionError:
        raise ValueError("nested too deeply") from None
