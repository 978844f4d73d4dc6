"""The remedies. Every subclass of `Remedy` in a module here is found by itself."""

import inspect
import pkgutil
from collections.abc import Iterator
from importlib import import_module

from taorun.retry.remedy import Remedy, Switch


def _find_remedies() -> Iterator[Remedy]:
    for entry in pkgutil.iter_modules(__path__):
        module = import_module(f"{__name__}.{entry.name}")
        for _, found in inspect.getmembers(module, inspect.isclass):
            if issubclass(found, Remedy) and found.__module__ == module.__name__:
                yield found()


# Sizes come before switches: whether --reuse still needs a switch may depend on them.
REMEDIES = {each.name: each for each in sorted(_find_remedies(), key=lambda each: isinstance(each, Switch))}
DENIABLE = tuple(sorted({remedy.family for remedy in REMEDIES.values() if remedy.is_adjustment}))
