"""Apptainer, Enroot and srun in front of the network, by the rules of their manuals."""

from pathlib import Path

import pytest

from tests.jobs import command_of, host_with, retry

SPEC = "training_config { batch_size_per_gpu: 16 }\n"
PATHS = {
    "apptainer exec --nv -B /a:/in,/b i.sif": {
        "/in/x": "/a/x",
        "/b/x": "/b/x",
        "/tmp/x": "/tmp/x",
        "/c": None,
    },
    "singularity run --bind=/a:/in:ro docker://nvcr.io/tao": {"/in/x": "/a/x"},
    "apptainer -q exec --mount type=bind,src=/a,dst=/in i.sif": {"/in/x": "/a/x"},
    "env APPTAINER_BINDPATH=/a:/in apptainer exec i.sif": {"/in/x": "/a/x"},
    "apptainer exec -ce -B /a:/in --pwd /in tao": {"x": "/a/x", "/tmp/x": None},
    "apptainer exec --no-mount tmp -B d.sqsh:/in:image-src=/ i.sif": {"/var/tmp/x": None, "/in/x": None},
    "srun -n1 apptainer exec -B /a:/in i.sif": {"/in/x": "/a/x"},
    "enroot start --root -m /a:in --mount /b:/b:none:bind tao": {"/in/x": "/a/x", "/b": "/b", "/tmp": None},
    "srun --container-image=tao.sqsh --container-mounts=/a:/in,/b": {"/in/x": "/a/x", "/b": "/b", "/c": None},
    "srun --gpus 1": {"/c": "/c"},
}


def command_behind(folder, prefix, **env):
    (folder / "spec.txt").write_text(SPEC)
    host = host_with(folder, "tao", "env", "apptainer", "singularity", "enroot", "srun", **env)
    return command_of(f"{prefix} ssd train -e /in/spec.txt -r /in/out", host)


@pytest.mark.parametrize("prefix, paths", PATHS.items(), ids=PATHS)
def test_where_paths_lead(tmp_path, prefix, paths):
    command = command_behind(tmp_path, prefix)
    job = command.job
    assert command.trains and job.network.name == "ssd" and not job.site.in_container
    assert {path: job.to_host(path) for path in paths} == {
        path: host and Path(host) for path, host in paths.items()
    }


def test_the_administrators_binds(tmp_path):
    (tmp_path / "etc/apptainer").mkdir(parents=True)
    (tmp_path / "etc/apptainer/apptainer.conf").write_text("#bind path = /old\nbind path = /scratch\n")
    job = command_behind(tmp_path, "apptainer exec i.sif").job
    assert (job.to_host("/scratch/x"), job.to_host("/old/x")) == (Path("/scratch/x"), None)


@pytest.mark.parametrize(
    "prefix, expected",
    [
        ("apptainer exec i.sif", {"A": "host", "B": "prefixed"}),
        ("apptainer exec --cleanenv --env B=flag,C=1,2 i.sif", {"B": "flag", "C": "1,2"}),
        ("enroot start -e A --env C=3 tao", {"A": "host", "C": "3"}),
    ],
)
def test_the_environment_inside(tmp_path, prefix, expected):
    env = command_behind(tmp_path, prefix, A="host", B="host", APPTAINERENV_B="prefixed").site.env
    assert {name: env[name] for name in "ABC" if name in env} == expected


RETRIES = {
    "apptainer exec -C -B {}:/in i.sif": "apptainer exec --bind /scratch/spec:/taorun/id -C -B {}:/in i.sif",
    "enroot start -m {}:/in tao": (
        "enroot start --mount /scratch/spec:/taorun/id:none:x-create=dir,bind -m {}:/in tao"
    ),
    "srun --container-name t --container-mounts {}:/in": (
        "srun --container-name t --container-mounts {}:/in,/scratch/spec:/taorun/id"
    ),
}


@pytest.mark.parametrize("typed, expected", RETRIES.items(), ids=RETRIES)
def test_a_retry_brings_its_spec_and_its_variables(tmp_path, typed, expected):
    invocation = retry(command_behind(tmp_path, typed.format(tmp_path)), batch=8, applied=("nccl",))
    inner = "env NCCL_P2P_DISABLE=1 ssd train -e /taorun/id/spec.txt -r /in/out"
    assert " ".join(invocation.argv) == f"{expected.format(tmp_path)} {inner}"
    assert list(invocation.files.values()) == [SPEC.replace("16", "8").encode()]
