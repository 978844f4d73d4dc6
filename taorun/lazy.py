"""Imports and patterns that wait, so that the job does not."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any, AnyStr, cast


class LazyModule(ModuleType):
    """Stands for the module of its name, and imports it when an attribute is first asked for."""

    def __getattr__(self, attribute: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), attribute)


@contextmanager
def lean_imports(*, postponed: Iterable[str], absent: Iterable[str]) -> Iterator[None]:
    """For importing a library without all that it imports. Modules that are loaded already stay."""
    substitutes: dict[str, Any] = {name: LazyModule(name) for name in postponed} | dict.fromkeys(absent)
    for name, substitute in substitutes.items():
        sys.modules.setdefault(name, substitute)
    try:
        yield
    finally:
        for name, substitute in substitutes.items():
            if sys.modules.get(name) is substitute:
                sys.modules.pop(name, None)


class _LazyPattern:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self._source, self._flags = source, flags

    def __getattr__(self, attribute: str) -> Any:
        setattr(self, attribute, value := getattr(re.compile(self._source, self._flags), attribute))
        return value


def lazy_pattern(source: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """As `re.compile`, but on first use. Call its methods: the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(source, flags))
