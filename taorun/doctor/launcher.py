"""The `tao` launcher: its release, the image that it would run, and the login that it insists on."""

import json
import os
import re
import shutil
from collections.abc import Generator, Iterator
from pathlib import Path

from taorun.doctor.ask import ask
from taorun.doctor.finding import Finding
from taorun.doctor.whereabouts import uses_sudo
from taorun.tao.command import Command
from taorun.tao.layers import Launcher

INSTALL = "activate the environment that holds the TAO launcher, or pip install nvidia-tao"
Images = dict[tuple[str, str], str]  # by task group and network; before release 5 the group is ""


def check_launcher(command: Command, launcher: Launcher) -> Generator[Finding, None, str | None]:
    """Returns the full name of the command's image, if the launcher tells it."""
    program, group = launcher.words[0], "".join(launcher.words[1:])
    if not (path := shutil.which(program)):
        yield Finding("launcher", "unknown", f"`{program}` is not on this shell's PATH", INSTALL)
        return None
    if not launcher.uses_docker:
        yield _check_without_docker(path, command)
        return None
    answer = ask(path, "info", "--verbose")
    if not (release := re.search(r"^toolkit_version: *(\S+)", answer.output, re.MULTILINE)):
        yield Finding(
            "launcher",
            "error" if answer.status else "unknown",
            f"`{program} info` tells no release: {answer.complaint}",
            "install it afresh in an environment of its own, with a Python that its release supports",
        )
        return None
    yield Finding("launcher", "ok", f"{path}, TAO {release[1]}")
    images = read_images(answer.output)
    image = images.get((group, command.network))
    if images and not image and command.hides_exit_status:
        yield _no_such_network(command.network, [name for each, name in images if each == group], release[1])
    wanted = [image] if image else images.values()
    if not (registries := sorted({name.partition("/")[0] for name in wanted})):
        yield Finding(
            "login", "unknown", "the launcher lists no images", "docker login nvcr.io, if you have not"
        )
    elif (override := os.environ.get("OVERRIDE_REGISTRY")) and any(each for each, _ in images):
        yield Finding("login", "ok", "not asked for, since OVERRIDE_REGISTRY is set")
        return image and f"{override}/{image.partition('/')[2]}"
    else:
        yield from _check_login(Path("~root" if uses_sudo(command) else "~").expanduser(), registries)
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


def _check_without_docker(path: str, command: Command) -> Finding:
    if command.hides_exit_status and not shutil.which(command.inner[0], path=command.site.env.get("PATH")):
        message = f"TAO_DOCKER_DISABLE is set, and `{command.inner[0]}` is not on PATH"
        return Finding("launcher", "error", message, "unset it, or install TAO's own packages here")
    return Finding("launcher", "ok", f"{path}, without Docker (TAO_DOCKER_DISABLE)")


def _no_such_network(network: str, offered: list[str], release: str) -> Finding:
    from difflib import get_close_matches

    nearest = get_close_matches(network, offered, n=3)
    fix = f"did you mean {' or '.join(nearest)}?" if nearest else "tao info --verbose lists those that it has"
    return Finding("launcher", "error", f"TAO {release} has no network called {network}", fix)


def _check_login(home: Path, registries: list[str]) -> Iterator[Finding]:
    """As the launcher does it: by the names under `auths` in this one file, even for a pulled image."""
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
