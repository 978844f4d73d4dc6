"""From edits to what is really started: a command line, variables and derived files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from taorun.spec import Spec
from taorun.tao.command import Command
from taorun.tao.edit import Edit, edited_arguments, edited_spec
from taorun.tao.job import Job
from taorun.tao.layers import Container, Extras, Launcher, Script
from taorun.tao.site import Mount


class Invocation(NamedTuple):
    argv: list[str]
    env: Mapping[str, str] = {}  # on top of taorun's own
    files: Mapping[Path, bytes] = {}  # to be written first


class Layout(NamedTuple):
    """Where derived files go."""

    spec: Path  # on the host
    spec_inside: str  # as the job sees it
    mount: Mount | None  # what the container needs in order to see it
    mounts_file: Path
    id_file: Path | None = None


def own_layout(job: Job, folder: Path, run_id: str, id_file: Path | None = None) -> Layout:
    """Derived files in a folder of taorun's own, since users' folders are often read-only or root's."""
    spec = folder / "spec" / (job.spec_path.name if job.spec_path else "spec")
    if job.site.mounts is None:
        return Layout(spec, str(spec), None, folder / "mounts.json", id_file)
    mount = Mount(spec.parent, f"/taorun/{run_id}")
    return Layout(spec, f"{mount.destination}/{spec.name}", mount, folder / "mounts.json", id_file)


def derive_spec(job: Job, edits: Sequence[Edit]) -> Spec | None:
    return edited_spec(job.spec, edits)


def invoke(job: Job, edits: Sequence[Edit], layout: Layout, *, is_rerun: bool = False) -> Invocation:
    arguments, spec = edited_arguments(job.arguments, edits), derive_spec(job, edits)
    edits, files, mount = [*job.presets, *edits], {}, None
    if spec and (spec != job.spec or any(edit.place == "spec" for edit in job.presets)):
        arguments, mount = arguments.set("-e", layout.spec_inside), layout.mount
        files[layout.spec] = spec.data
    env = {edit.setting: str(edit.new) for edit in edits if edit.place == "env"}
    shm_size = next((str(edit.new) for edit in edits if edit.place == "container"), None)
    launcher = job.command.layer(Launcher)
    if launcher and launcher.mounts_file and (mount or env or shm_size):
        files[layout.mounts_file] = launcher.mounts_file.derive(mount, env, shm_size)
        env = {"LAUNCHER_MOUNTS": str(layout.mounts_file)}
    inner = [*job.command.inner[:2], *arguments.words]
    argv, host_env = wrap(job.command, inner, Extras(mount, env, shm_size, layout.id_file, is_rerun))
    return Invocation(argv, host_env, files)


def wrap(command: Command, inner: Sequence[str], extras: Extras) -> tuple[list[str], dict[str, str]]:
    """The whole command line around an inner command, and the variables to start it with."""
    container = command.layer(Container)
    reruns_script = extras.is_rerun and command.layer(Script)
    if tuple(inner) == command.inner and not (container or extras.env or reruns_script):
        return list(command.argv), {}
    words, layers = list(inner), list(command.layers)
    if layers and isinstance(layers[-1], Launcher):
        words = layers.pop().wrap(words, extras)
    # `sudo`, or a script that sets a variable itself, stands between the job and a value given outside.
    near = layers[layers.index(container) + 1 :] if container else layers
    hidden = [
        f"{name}={value}" for name, value in extras.env.items() if any(layer.hides(name) for layer in near)
    ]
    if hidden:
        words = ["env", *hidden, *words]
    for layer in reversed(layers):
        words = layer.wrap(words, extras)
    return words, {} if container else dict(extras.env)
