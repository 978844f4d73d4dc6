from pathlib import Path

import pytest

from taorun.runtime.containers import StateFiles
from taorun.tao.gpus import host_gpu
from tests.jobs import command_of, host_with, retry

GRAMMARS = [
    ("ssd train", "grouped", "tao model ssd train"),
    ("model ssd train", "grouped", "tao model ssd train"),
    ("tao ssd train", "grouped", "tao model ssd train"),
    ("dataset analytics analyze", "grouped", "tao dataset analytics analyze"),
    ("info", "grouped", "tao info"),
    ("model ssd train", "flat", "tao ssd train"),
    ("tao model ssd train", None, "tao model ssd train"),
    ("ssd train", None, "tao ssd train"),
]


@pytest.mark.parametrize("typed, grammar, started", GRAMMARS)
def test_model_is_added_or_dropped_to_suit_the_launcher(tmp_path, typed, grammar, started):
    assert " ".join(command_of(typed, host_with(tmp_path, "tao", "ssd"), grammar).argv) == started


@pytest.mark.parametrize("program, started", [("tlt", "tlt ssd train"), ("ssd", "ssd train")])
def test_without_tao_the_older_launcher_or_the_network_runs(tmp_path, program, started):
    assert " ".join(command_of("tao model ssd train", host_with(tmp_path, program), "flat").argv) == started


@pytest.mark.parametrize(
    "options",
    [
        "-v /data:/w",
        "-itv /data:/w:ro",
        "--volume=/data:/w/ --rm",
        "--mount type=bind,src=/data,dst=/w --init",
        "--memory-swap -1 --a-later-switch -v /data:/w",
        "-v /other:/ -v /data:/w -v /third:/w/specs2 -v cache:/w/cache",
    ],
)
def test_a_path_is_found_through_dockers_mounts(tmp_path, options):
    site = command_of(f"docker run {options} image ssd train", host_with(tmp_path, "docker")).site
    assert site.to_host("/w/specs/a.txt") == Path("/data/specs/a.txt")
    assert site.from_host(Path("/data/specs")) == "/w/specs"


def test_what_the_host_cannot_see_has_no_host_path(tmp_path):
    host = host_with(tmp_path, "docker")
    site = command_of("docker run -v /data:/w -v cache:/w/cache image ssd train", host).site
    assert [site.to_host(path) for path in ("/w/cache/a", "/workspace/a", "a", "/w/../a", "/w/$X")] == [
        None
    ] * 5


def test_a_script_changes_the_folder_and_the_variables(tmp_path):
    line = """docker container run -e A=specs -v /data:/w i sh -lc 'cd /w && B=a; ssd train -e "$A/$B.txt"'"""
    assert command_of(line, host_with(tmp_path, "docker")).job.spec_path == Path("/data/specs/a.txt")


def test_a_script_with_two_trainings_is_not_adjusted(tmp_path):
    assert not command_of("bash -c 'ssd train -e a && ssd train -e b'", host_with(tmp_path, "bash")).trains


def test_the_launcher_keeps_a_sources_last_destination(tmp_path):
    host = host_with(tmp_path, "tao")
    (tmp_path / ".tao_mounts.json").write_text(
        '{"Mounts": [{"source": "~/d", "destination": "/first"}, {"source": "~/d", "destination": "/last"}]}'
    )
    site = command_of("ssd train --volume /x:/y", host).site
    assert [site.to_host(path) for path in ("/first", "/last", "/y")] == [None, tmp_path / "d", Path("/x")]


@pytest.mark.parametrize(
    "options, network, on_host",
    [
        ("--gpus all", "ssd", "1"),
        ("--gpus '\"device=4,6\"'", "ssd", "6"),
        ("--gpus device=4", "ssd", None),
        ("--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=GPU-aa,GPU-bb", "ssd", "GPU-bb"),
        ("--device nvidia.com/gpu=4 --device nvidia.com/gpu=6 --device /dev/fuse", "ssd", "6"),
        ("--device nvidia.com/gpu=all", "ssd", "1"),
        ("--gpus device=nvidia.com/gpu=4", "ssd", None),
        ("--gpus device=4 --gpus device=6", "ssd", "6"),
        ("--gpus '\"device=6,4\"'", "ssd", "6"),
        ("--gpus count=1", "ssd", None),
        ("--gpus 1,capabilities=compute", "ssd", None),
        ("--gpus 'all,\"capabilities=compute,utility\"'", "ssd", "1"),
        ("--privileged --gpus device=4", "ssd", "1"),
        ("-e NVIDIA_VISIBLE_DEVICES=MIG-5c89852c-d2,MIG-77-8", "ssd", "MIG-77-8"),
        ("-e CUDA_VISIBLE_DEVICES=2,3", "rtdetr", "1"),
        ("-e CUDA_VISIBLE_DEVICES=2,3", "ssd", "1"),
        ("-e CUDA_VISIBLE_DEVICES=2,3", "dino", "3"),
    ],
)
def test_the_jobs_second_gpu_is_found_on_the_host(tmp_path, options, network, on_host):
    command = command_of(f"docker run {options} image {network} train", host_with(tmp_path, "docker"))
    assert host_gpu(command.job, 1) == on_host


def test_nvidia_docker_takes_its_gpus_from_a_variable(tmp_path):
    host = host_with(tmp_path, "nvidia-docker", NV_GPU="3")
    assert host_gpu(command_of("nvidia-docker run image ssd train", host).job, 0) == "3"


@pytest.mark.parametrize(
    "before, engine",
    [
        ("nice -n 5 env A=1", "docker"),
        ("env DOCKER_HOST=unix:///s A=1", "env DOCKER_HOST=unix:///s docker"),
        ("timeout 9h sudo -E -u bob DOCKER_CONTEXT=c nice", "sudo -n -E -u bob DOCKER_CONTEXT=c docker"),
        ("bash -c 'export DOCKER_HOST=tcp://h; sudo -E", "env DOCKER_HOST=tcp://h sudo -n -E docker"),
    ],
)
def test_taoruns_own_calls_reach_the_jobs_engine(tmp_path, before, engine):
    line = f"{before} docker run image env DOCKER_HOST=inner ssd train" + "'" * before.count("'")
    host = host_with(tmp_path, "nice", "env", "timeout", "bash")
    assert " ".join(command_of(line, host).info.engine) == engine


def test_a_derived_spec_is_labelled_for_selinux_where_the_users_mounts_are(tmp_path):
    (tmp_path / "a.txt").write_text("training_config { batch_size_per_gpu: 8 }")
    command = command_of(
        f"podman run -v {tmp_path}:/w:Z image ssd train -e /w/a.txt", host_with(tmp_path, "podman")
    )
    assert "/scratch/spec:/taorun/id:z" in retry(command, batch=4).argv


def test_a_variable_is_set_behind_a_scripts_exec(tmp_path):
    command = command_of("bash -c 'export A=old; exec ssd train'", host_with(tmp_path, "bash"))
    job = command.job.with_edits([command.job.env_edit("A", "new")])
    invocation = command.invoke(job, command.layout(tmp_path, "id"), is_rerun=True)
    assert invocation.argv[-1] == "export A=old; exec env A=new ssd train"


@pytest.mark.parametrize("options", ["--replace --name tao", "--no-hosts -v /a:/b --rmi", "--env-host"])
def test_podmans_switches_are_left_as_typed(tmp_path, options):
    command = command_of(f"podman --remote run {options} image ssd train", host_with(tmp_path, "podman"))
    state = StateFiles(Path("/s"))
    invocation = command.invoke(command.job, command.layout(tmp_path, "id"), is_rerun=False, state=state)
    assert command.trains
    assert (
        " ".join(invocation.argv)
        == f"podman --remote run {options} --cidfile /s/container --label taorun=s image ssd train"
    )


@pytest.mark.parametrize(
    "line, secrets",
    [
        ("""bash -c 'ssd train -k $KEY'""", set()),
        ("""bash -c 'ssd train -k "$(cat key)"'""", set()),
        ("""bash -c 'read mine < file; ssd train -k $mine'""", set()),
        ("ssd train -k '$ecret'", {"$ecret"}),
        ("ssd train -k '$#!42'", {"$#!42"}),
    ],
)
def test_a_variable_is_told_from_a_key_that_begins_like_one(tmp_path, line, secrets):
    command = command_of(line, host_with(tmp_path, "bash", "ssd"))
    assert {text for text, _ in command.secrets()} == secrets
