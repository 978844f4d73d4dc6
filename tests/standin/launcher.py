"""A stand-in for the `tao` launcher, with its habits: unquoted arguments, and status 0 after a failure."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import NOTICE
from .layout import Layout
from .networks import NETWORKS
from .view import Mount, mebibytes
from .wire import EngineError, ask

IMAGE = "stand-in/tao-toolkit:tf1"
_DOCKER_OPTIONS = ("user", "ports", "shm_size", "ulimits", "privileged", "network", "tty")


def main(layout: Layout, argv: Sequence[str]) -> int:
    """Release 5 and later: `tao model NET ...`."""
    match argv[1:]:
        case ["model", *words]:
            return _choose(layout, "tao model", "task", words)
        case ["info", *_]:
            return _info("5.5.0")
        case words:
            return _usage("tao", "task_groups", ["list", "stop", "info", "dataset", "deploy", "model"], words)


def main_old_grammar(layout: Layout, argv: Sequence[str]) -> int:
    """Up to release 4: `tao NET ...`."""
    return _info("4.0.1") if argv[1:2] == ["info"] else _choose(layout, "tao", "tasks", argv[1:])


def _choose(layout: Layout, program: str, heading: str, words: Sequence[str]) -> int:
    if not words or words[0] not in NETWORKS:
        return _usage(program, heading, list(NETWORKS), words)
    if os.environ.get("TAO_DOCKER_DISABLE") == "1":
        subprocess.call(" ".join(words), shell=True)
        return 0
    try:
        _run_in_container(layout, " ".join(words))
    except (AssertionError, KeyError, ValueError) as error:
        print(f"Traceback (most recent call last):\n{type(error).__name__}: {error}", file=sys.stderr)
        return 1
    except (ConnectionError, EngineError) as error:
        print(f"Docker instantiation failed with error: {error}")
        return 1
    return 0


def _usage(program: str, heading: str, choices: Sequence[str], words: Sequence[str]) -> int:
    listed = "{" + ",".join(choices) + "}"
    usage = f"usage: {program} [-h] {listed} ..."
    if not words or words[0] in ("-h", "--help"):
        print(f"{usage}\n\nLauncher for TAO Toolkit. {NOTICE}\n\n{heading}:\n  {listed}")
        return 0
    problem = f"{NOTICE} not simulated" if words[0] in choices else "invalid choice"
    print(f"{usage}\n{program}: error: argument {listed}: {problem}: {words[0]!r}", file=sys.stderr)
    return 2


def _info(version: str) -> int:
    print(f"Configuration of the TAO Toolkit Instance {NOTICE}\ntoolkit_version: {version}")
    return 0


def _run_in_container(layout: Layout, command: str) -> None:
    _log(f"Running command in container: {IMAGE}")
    config = _read_mounts_file()
    options = config.get("DockerOptions", {})
    container = ask(
        layout.engine_socket,
        "create",
        image=IMAGE,
        mounts=_mounts(config["Mounts"]),
        environment={entry["variable"]: str(entry["value"]) for entry in config.get("Envs", [])},
        shm_mib=mebibytes(options.get("shm_size", "64m")),
    )
    ask(layout.engine_socket, "start", container=container)
    streams = "-it" if options.get("tty", True) else "-i"
    try:
        subprocess.call(f"bash -c 'docker exec {streams} {container} {command}'", shell=True)
    finally:
        _log("Stopping container.")
        try:
            ask(layout.engine_socket, "stop", container=container)
        except EngineError as error:  # someone else stopped it first
            sys.exit(f'docker.errors.NotFound: 404 Client Error: Not Found ("{error}")')


def _read_mounts_file() -> dict[str, Any]:
    path = Path(os.environ.get("LAUNCHER_MOUNTS", "~/.tao_mounts.json")).expanduser()
    if not path.is_file():
        _log(f"No mount points were found in the {path} file.")
        return {"Mounts": []}
    config: dict[str, Any] = json.loads(path.read_text())
    if "Mounts" not in config:
        raise AssertionError("Invalid json file. Requires Mounts key.")
    if unknown := config.keys() - {"Mounts", "Envs", "DockerOptions"}:
        raise KeyError(f"Invalid field {min(unknown)} found in {path} file.")
    if unknown := config.get("DockerOptions", {}).keys() - set(_DOCKER_OPTIONS):
        raise AssertionError(
            f'The parameter "{min(unknown)}" mentioned in the config file isn\'t a valid option.'
        )
    return config


def _mounts(entries: Sequence[dict[str, str]]) -> list[Mount]:
    """Both ends are resolved on the host, and a source listed twice keeps its last destination."""
    destinations = {}
    for entry in entries:
        if not entry.keys() >= {"source", "destination"}:
            raise AssertionError("Mounts are not formatted correctly.")
        source, destination = (Path(entry[end]).expanduser().resolve() for end in ("source", "destination"))
        if not source.exists():
            raise ValueError(f"Mount point source path doesn't exist. {source}")
        destinations[source] = destination
    return [Mount(str(source), str(destination)) for source, destination in destinations.items()]


def _log(message: str) -> None:
    print(f"{time.strftime('%F %T')},000 [INFO] {NOTICE} launcher: {message}", file=sys.stderr)
