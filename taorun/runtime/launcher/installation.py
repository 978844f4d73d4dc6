"""The installed launcher: its release and grammar, the images that it runs, and the login that it needs."""

import json
import os
import re
import shutil
from collections.abc import Generator, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from taorun.findings import Finding
from taorun.host.programs import ask

Grammar = Literal["flat", "grouped"]  # `tao NET`, up to release 4; `tao model NET`, from 5
Images = dict[tuple[str, str], str]  # by task group and network; before release 5 the group is ""


def release_of(launcher: str) -> str | None:
    """Its release, from the files of its environment: asking it would take seconds."""
    program = Path(shutil.which(launcher) or launcher).resolve()
    installed = list(program.parent.parent.glob("lib/python*/*-packages/nvidia_t[al][ot]-*.dist-info"))
    return installed[0].stem.partition("-")[2] if len(installed) == 1 else None


def grammar_of(launcher: str, *, may_ask: bool = True) -> Grammar | None:
    """Its grammar: by its release, or else by the headings of its help."""
    if (release := release_of(launcher)) and (major := release.partition(".")[0]).isdecimal():
        return "grouped" if int(major) >= 5 else "flat"
    if not may_ask:
        return None
    # Without Docker it answers three times as fast.
    help_text = ask([launcher, "--help"], env={**os.environ, "TAO_DOCKER_DISABLE": "1"}, timeout=30).output
    if "task_groups:" in help_text:
        return "grouped"
    return "flat" if "tasks:" in help_text else None


def check_images(
    path: str, group: str, network: str | None, home: Path
) -> Generator[Finding, None, str | None]:
    """Checks that it has the network, and a login for its image. Returns that image's full name."""
    answer = ask([path, "info", "--verbose"])
    if not (release := re.search(r"^toolkit_version: *(\S+)", answer.output, re.MULTILINE)):
        yield Finding(
            "launcher",
            "error" if answer.status else "unknown",
            f"`{Path(path).name} info` shows no release: {answer.complaint}",
            "install it afresh in an environment of its own, with a Python that its release supports",
        )
        return None
    yield Finding("launcher", "ok", f"{path}, TAO {release[1]}")
    images = read_images(answer.output)
    image = images.get((group, network or ""))
    if images and not image and network:
        yield _no_such_network(network, [name for each, name in images if each == group], release[1])
    wanted = [image] if image else images.values()
    if not (registries := sorted({name.partition("/")[0] for name in wanted})):
        yield Finding(
            "login",
            "unknown",
            "the launcher lists no container images",
            "docker login nvcr.io, if you have not",
        )
    elif (override := os.environ.get("OVERRIDE_REGISTRY")) and any(each for each, _ in images):
        yield Finding("login", "ok", "no login is needed, since OVERRIDE_REGISTRY is set")
        return image and f"{override}/{image.partition('/')[2]}"
    else:
        yield from _check_login(home, registries)
    return image


def read_images(info: str) -> Images:
    """Reads the indented tree that `tao info --verbose` prints. Where a network recurs, the last wins."""
    images: Images = {}
    headings: list[tuple[int, str]] = []
    registry = ""
    for line in info.splitlines():
        depth, text = len(line) - len(line.lstrip()), line.strip()
        if text.startswith("docker_registry:"):
            registry = text.partition(":")[2].strip()
        elif text.endswith(":"):
            headings = [each for each in headings if each[0] < depth] + [(depth, text[:-1])]
        elif task := re.fullmatch(r"\d+\. (\S+)", text):
            match [name for _, name in headings]:
                case [*above, "dockers", name, tag, "tasks"]:
                    images["".join(above[-1:]), task[1]] = f"{registry}/{name}:{tag}"
    return images


def _no_such_network(network: str, offered: list[str], release: str) -> Finding:
    nearest = get_close_matches(network, offered, n=3)
    fix = f"did you mean {' or '.join(nearest)}?" if nearest else "tao info --verbose lists those that it has"
    return Finding("launcher", "error", f"TAO {release} has no network called {network}", fix)


def _check_login(home: Path, registries: list[str]) -> Iterator[Finding]:
    """Checks as the launcher does: by the names under `auths` in this one file, even for a pulled image."""
    path = home / ".docker" / "config.json"
    try:
        logins = set(json.loads(path.read_bytes())["auths"])
    except PermissionError:
        yield Finding("login", "unknown", f"cannot read {path}", "run taorun doctor as its owner")
        return
    except (OSError, ValueError, LookupError, TypeError):
        logins = set()
    for registry in registries:
        if registry in logins:
            yield Finding("login", "ok", f"{path} has a login to {registry}")
        else:
            fix = f"docker login {registry}, as user $oauthtoken with an NGC API key for a password"
            yield Finding("login", "error", f"{path} has no login to {registry}", fix)
