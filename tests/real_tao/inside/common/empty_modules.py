"""Import hooks: empty packages in place of those that need a GPU, and patches applied on import."""

import importlib.machinery
import sys
import types

_empty = set()
_hooks = {}


def install(names):
    """Makes these packages, and every module below them, importable and empty."""
    _empty.update(names)


def after_import(name, hook):
    """Calls `hook(module)` once that module, empty or real, has been imported."""
    _hooks[name] = hook


class _Anything(type):
    """A class that can be called, subclassed and asked for any attribute."""

    def __getattr__(cls, name):
        return _anything(name)


def _anything(name):
    if name.startswith("__"):
        raise AttributeError(name)
    methods = {
        "__init__": lambda *_args, **_options: None,
        "__call__": lambda *_args, **_options: None,
        "__getattr__": lambda _self, attribute: _anything(attribute),
    }
    return _Anything(name, (), methods)


class _EmptyModule(types.ModuleType):
    __version__ = "8.5.1.7"  # TAO parses TensorRT's

    def __getattr__(self, name):
        return _anything(name)


class _EmptyLoader:
    def create_module(self, spec):
        return _EmptyModule(spec.name)

    def exec_module(self, module):
        pass


class _Finder:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] in _empty:
            spec = importlib.machinery.ModuleSpec(name, _EmptyLoader(), is_package=True)
        else:
            spec = importlib.machinery.PathFinder.find_spec(name, path) if name in _hooks else None
        if spec and name in _hooks:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), _hooks[name](module))
        return spec


sys.meta_path.insert(0, _Finder())
