"""Composes specs with their networks' Hydra schemas, as TAO's `hydra_runner` does before training.

Reads a JSON list of [network, spec path, overrides], and writes a verdict for each to the file given.
"""

import importlib
import json
import sys
from pathlib import Path

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf


def schema_of(network):
    module = importlib.import_module(f"nvidia_tao_pytorch.config.{network}.default_config")
    # The CLIP networks put their own name in front.
    return getattr(module, "ExperimentConfig", None) or next(
        schema
        for name, schema in vars(module).items()
        if name.endswith("ExperimentConfig") and schema.__module__ == module.__name__
    )


def verdict(network, spec, overrides):
    ConfigStore.instance().store(name=spec.name, node=schema_of(network))
    try:
        with initialize_config_dir(str(spec.parent), version_base="1.1"):
            return {"config": OmegaConf.to_container(compose(spec.name, overrides), enum_to_str=True)}
    except Exception as error:  # Hydra, OmegaConf and PyYAML share no base class
        return {"error": f"{error}\n{error.__cause__ or ''}".strip()}


verdicts = [verdict(network, Path(spec), overrides) for network, spec, overrides in json.load(sys.stdin)]
Path(sys.argv[1]).write_text(json.dumps(verdicts, default=str))
