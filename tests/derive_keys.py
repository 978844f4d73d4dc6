"""Rewrites taorun/tao/keys.json from TAO's own schemas: python -m tests.derive_keys FOLDER...

Each folder is named after a release, such as 5.5, and holds that release's packages: `nvidia_tao_tf1`,
`nvidia_tao_tf2` and `nvidia_tao_pytorch` from NVIDIA's repositories, or unpacked wheels. Release 6 keeps
its schemas in `nvidia_tao_core`. Only the names of keys are taken.
"""

import ast
import dataclasses
import importlib
import json
import re
import sys
import typing
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from importlib.machinery import ModuleSpec
from pathlib import Path
from unittest import mock

from google.protobuf.descriptor_pb2 import FileDescriptorProto

from taorun.tao.networks import find_network, known_networks

TARGET = Path(__file__).resolve().parents[1] / "taorun" / "tao" / "keys.json"
# The networks whose schema is in a folder of another name.
_PROTOBUF = {
    "makenet": ["classification", "classification_tf1"],
    "efficientdet": ["efficientdet", "efficientdet_tf1"],
    "ssd": ["ssd", "dssd"],
    "yolo_v4": ["yolo_v4", "yolo_v4_tiny"],
}
_HYDRA = {
    ("nvidia_tao_pytorch", "classification"): "classification_pyt",
    ("nvidia_tao_pytorch", "metric_learning_recognition"): "ml_recog",
    ("nvidia_tao_tf2", "classification"): "classification_tf2",
    ("nvidia_tao_tf2", "efficientdet"): "efficientdet_tf2",
}


def main():
    trees, releases = {}, defaultdict(list)
    for folder in map(Path, sys.argv[1:]):
        with ProcessPoolExecutor(1) as fresh:  # the releases' modules have the same names
            found = fresh.submit(schemas_in, folder).result()
        for network, tree in found.items():
            trees[network] = _union(trees.get(network, {}), tree)
            releases[network].append(folder.name)
    blocks = []
    networks = {
        name: {"block": _numbered(trees[name], blocks), "releases": releases[name]} for name in sorted(trees)
    }
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in networks.items()]
    body = ",\n".join(json.dumps(block, separators=(",", ":")) for block in blocks)
    TARGET.write_text('{"networks": {\n' + ",\n".join(lines) + '\n},\n"blocks": [\n' + body + "\n]}\n")


def schemas_in(folder):
    """For each network, its keys as nested dicts. None is a value, or a block that takes any key."""
    return {**dict(_protobuf_schemas(folder)), **dict(_hydra_schemas(folder))}


def _protobuf_schemas(folder):
    messages = {}

    def add(scope, types):
        for message in types:
            messages[f"{scope}.{message.name}"] = message
            add(f"{scope}.{message.name}", message.nested_type)

    def load(name):
        source = (folder / name.replace(".proto", "_pb2.py")).read_text()
        literal = ast.literal_eval(re.search(r"serialized_pb=(?:_b\()?(b?'.*')", source)[1])
        file = FileDescriptorProto.FromString(literal.encode("latin1") if type(literal) is str else literal)
        for dependency in file.dependency:
            load(dependency)
        add("", file.message_type)

    def keys(name):
        fields = messages[name].field
        return {
            each.name: keys(each.type_name) if each.type == each.TYPE_MESSAGE else None for each in fields
        }

    for path in sorted(folder.glob("nvidia_tao_tf1/cv/*/proto/experiment.proto")):
        load(str(path.relative_to(folder)))
        for network in _PROTOBUF.get(path.parts[-3], [path.parts[-3]]):
            yield network, keys(".Experiment")


def _hydra_schemas(folder):
    sys.meta_path.append(_EmptyModules())
    sys.path.insert(0, str(folder))
    # The packages' own __init__ files import their frameworks.
    for init in folder.glob("nvidia_tao_*/**/__init__.py"):
        if "config" not in init.parent.parts:
            package = type(sys)(".".join(init.parent.relative_to(folder).parts))
            package.__path__ = [str(init.parent)]
            sys.modules[package.__name__] = package
    # Newer Pythons refuse some of the defaults, and only the annotations matter here.
    dataclasses.dataclass = _accepting_anything
    for path in sorted(folder.glob("nvidia_tao_*/**/default_config.py")):
        parts = path.relative_to(folder).with_suffix("").parts
        name = parts[-3] if parts[-2] == "config" else parts[-2]
        network = _HYDRA.get((parts[0], name), name)
        is_hydra = network in known_networks() and find_network(network, yaml_spec=True).uses_hydra
        if is_hydra and (schema := _schema_in(path, importlib.import_module(".".join(parts)))):
            yield network, _keys_of(schema)


def _accepting_anything(cls=None, **_):
    if cls is None:
        return _accepting_anything
    cls.__init__ = lambda *_, **__: None
    return cls


def _schema_in(path, module):
    script = path.parents[1] / "scripts" / "train.py"
    named = re.findall(r"schema=(\w+)", script.read_text()) if script.exists() else []
    names = [*named, "ExperimentConfig"]
    own = [
        name
        for name, value in vars(module).items()
        if name.endswith("ExperimentConfig") and value.__module__ == module.__name__
    ]
    return next((getattr(module, name) for name in (*names, *own) if hasattr(module, name)), None)


def _keys_of(kind):
    origin, inner = (
        typing.get_origin(kind),
        [each for each in typing.get_args(kind) if each is not type(None)],
    )
    if origin is not None:
        return _keys_of(inner[0]) if origin is not dict and len(inner) == 1 else None
    if not (isinstance(kind, type) and kind.__module__.startswith("nvidia_tao")):
        return None
    return {name: _keys_of(each) for name, each in typing.get_type_hints(kind).items()} or None


class _EmptyModules:
    """Stands in for whatever the schemas' modules import and this environment lacks."""

    def find_spec(self, name, *_):
        return ModuleSpec(name, self, is_package=True)

    def create_module(self, spec):
        return mock.MagicMock(__path__=[], __spec__=spec)

    def exec_module(self, module):
        pass


def _union(first, second):
    if first is None or second is None:
        return None
    both = {key: _union(first[key], second[key]) for key in first.keys() & second.keys()}
    return first | second | both


def _numbered(tree, blocks):
    """Stores each distinct block once, and returns its number."""
    block = {key: tree[key] and _numbered(tree[key], blocks) for key in sorted(tree)}
    if block not in blocks:
        blocks.append(block)
    return blocks.index(block)


if __name__ == "__main__":
    main()
