"""Jobs parsed in this process, with no launcher to ask and nothing started."""

import json
import re
import shlex
from pathlib import Path, PurePosixPath

from taorun.tao.command import parse_command
from taorun.tao.invocation import invoke, own_layout
from taorun.tao.job import load_job
from taorun.tao.plan import Footing
from taorun.tao.site import Site


def host_with(folder, *programs, mounts=None, **env):
    """A host with these programs on PATH, and a mounts file."""
    (folder / "bin").mkdir(exist_ok=True)
    for program in programs:
        (folder / "bin" / program).touch(mode=0o755)
    entries = [{"source": str(source), "destination": inside} for source, inside in (mounts or {}).items()]
    (folder / ".tao_mounts.json").write_text(json.dumps({"Mounts": entries}))
    return Site({"PATH": str(folder / "bin"), "HOME": str(folder), **env}, str(folder))


def command_of(line, host, grammar="grouped"):
    return parse_command(shlex.split(line), host, lambda _: grammar)


def job_with(folder, line, spec=None, name="spec.yaml", **env):
    """Inside a container: `line` is `NET ARGUMENTS`, and `train -e SPEC` is added."""
    network, _, arguments = line.partition(" ")
    if spec is not None:
        (folder / name).write_bytes(spec.encode())
    return load_job(command_of(f"{network} train -e {name} {arguments}", host_with(folder, network, **env)))


def retry(settings, plan, footing=None):
    """The invocation of a retry with that plan."""
    job = settings.job
    edits = settings.edits(plan, footing or Footing(job.results))
    return invoke(job, edits, own_layout(job, Path("/scratch"), "id"))


def tutorial_job(folder, row, spec_file):
    """A tutorial's command through the launcher, on four GPUs so that there are some to take away."""
    inside = PurePosixPath(row["spec_in_container"])
    (folder / "specs").mkdir()
    for neighbour in spec_file.parent.iterdir():
        if neighbour.is_file():
            (folder / "specs" / neighbour.name).write_bytes(neighbour.read_bytes())
    (folder / "specs" / inside.name).write_bytes(spec_file.read_bytes())
    line = re.sub(r"(--gpus[ =]|-g |num_gpus=)1\b", r"\g<1>4", row["command"])
    line = re.sub(r"--gpu_index[ =]0", "--gpu_index 0 1 2 3", line)
    return load_job(command_of(line, host_with(folder, "tao", mounts={folder / "specs": str(inside.parent)})))
