"""Jobs parsed in this process, with no launcher to ask and nothing started."""

import json
import re
import shlex
from pathlib import Path, PurePosixPath
from unittest import mock

from msgspec import structs

from taorun.journal.events import Assessment, Setup
from taorun.journal.state import Attempt, Run
from taorun.plan import StartPoint
from taorun.retry.edits import derive_job
from taorun.runtime.command import parse_command
from taorun.spec import parse_spec
from taorun.tao.arguments import Arguments
from taorun.tao.job import Job
from taorun.tao.networks import find_network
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
    with mock.patch("taorun.runtime.launcher.grammar_of", return_value=grammar):
        return parse_command(shlex.split(line), host)


def command_with(folder, line, spec=None, name="spec.yaml", **env):
    """Inside a container: `line` is `NET ARGUMENTS`, and `train -e SPEC` is added."""
    network, _, arguments = line.partition(" ")
    if spec is not None:
        (folder / name).write_bytes(spec.encode())
    return command_of(f"{network} train -e {name} {arguments}", host_with(folder, network, **env))


def job_with(*arguments, **env):
    return command_with(*arguments, **env).job


def job_of(network, spec, arguments="", site=None, **profile):
    """A job that is in no file. `profile` overrules fields of the network's."""
    known = find_network(network, yaml_spec=False)
    return Job(
        arguments=Arguments(tuple(arguments.split())),
        spec=parse_spec(spec.encode(), "spec.yaml" if known.uses_hydra else "spec.txt"),
        network=structs.replace(known, **profile),
        site=site or Site({}, "/"),
    )


def attempt(plan, kind=None, step=None, start=None, epoch=None, wrote=(), **assessed):
    """An attempt that has ended: in a failure of that kind, or with None in success."""
    setup = Setup(plan, plan, start or StartPoint(), step)
    outcome = "failed" if kind else "succeeded"
    assessment = Assessment(**assessed)
    return Attempt(
        outcome=outcome, kind=kind, epoch=epoch, setup=setup, assessment=assessment, wrote=frozenset(wrote)
    )


def run_of(*attempts):
    return Run("id", attempts=attempts)


def retry(command, start=None, job=None, **plan):
    """The invocation of a retry whose plan differs from the typed one in these fields."""
    job = job or command.job
    derived = derive_job(job, structs.replace(job.plan, **plan), start or StartPoint(job.results))
    return command.invoke(derived, command.layout(Path("/scratch"), "id"), is_rerun=False)


def tutorial_command(folder, row, spec_file):
    """A tutorial's command through the launcher, on four GPUs so that there are some to take away."""
    inside = PurePosixPath(row["spec_in_container"])
    (folder / "specs").mkdir()
    for neighbour in spec_file.parent.iterdir():
        if neighbour.is_file():
            (folder / "specs" / neighbour.name).write_bytes(neighbour.read_bytes())
    (folder / "specs" / inside.name).write_bytes(spec_file.read_bytes())
    line = re.sub(r"(--gpus[ =]|-g |num_gpus=)1\b", r"\g<1>4", row["command"])
    line = re.sub(r"--gpu_index[ =]0", "--gpu_index 0 1 2 3", line)
    return command_of(line, host_with(folder, "tao", mounts={folder / "specs": str(inside.parent)}))
