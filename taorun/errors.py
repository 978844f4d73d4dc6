"""The one error that users meet, and help with its wording."""

import importlib.util
from collections.abc import Iterable
from difflib import get_close_matches

HOW_TO_GET_LAUNCHER = "activate the environment that holds the TAO launcher, or pip install nvidia-tao"


class UsageError(Exception):
    """Bad usage or configuration: shown as one line, with exit status 2, before any job starts."""


def reason_of(error: Exception) -> str:
    """An error in words, without the number and the path that an OSError adds."""
    return getattr(error, "strerror", None) or str(error)


def nearest(word: str, known: Iterable[str], likeness: float = 0) -> str | None:
    """The known word that a mistyped one is most like, if it is at least that alike (0 to 1)."""
    return next(iter(get_close_matches(word, known, n=1, cutoff=likeness)), None)


def require_extra(feature: str, package: str, extra: str) -> None:
    """Refuses a feature whose optional package is not installed."""
    if importlib.util.find_spec(package) is None:
        raise UsageError(
            f'{feature} needs {package}; install taorun with its extra, as in pip install ".[{extra}]"'
        )
