"""Which commands are jobs, and what taorun says of those that may train out of its reach."""

import json
import shlex
import subprocess
from unittest import mock

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from taorun.errors import UsageError
from taorun.host.programs import Answer
from taorun.runtime.command import read_layers
from taorun.runtime.running import prepare_launch
from tests.jobs import command_of, host_with

# As pip writes it for nvidia-tao-client.
API_CLIENT = "#!/usr/bin/python3\nimport sys\nfrom tao_cli.tao import cli\nsys.exit(cli())\n"
LAUNCHER = "#!/usr/bin/python3\nimport sys\nfrom nvidia_tao_cli.entrypoint.tao_launcher import main\n"


@pytest.fixture
def read(tmp_path):
    """Reads a line on a host where no subprocess may start, and where the launcher's release is unknown."""
    host = host_with(tmp_path, "tao")
    (tmp_path / ".tao_mounts.json").rename(tmp_path / ".tlt_mounts.json")
    with mock.patch.object(subprocess, "run", side_effect=AssertionError("a subprocess")):
        yield lambda line: read_layers(shlex.split(line), host)


@pytest.mark.parametrize(
    "line, job",
    [
        ("sudo ssd evaluate -e spec", "ssd evaluate"),
        ("sudo -u dino nice dino distill", "dino distill"),
        ("docker run image timeout 1h ssd export", "ssd export"),
        ("docker run image bash -c 'mkdir out && ssd prune -o out | tee log'", "ssd prune"),
        ("docker run image bash -c 'ssd evaluate; dino distill; ssd export'", "dino distill"),
        ("apptainer exec -B /ssd tao ssd dataset_convert", "ssd dataset_convert"),
        ("apptainer exec tao stdbuf -oL ssd train", "ssd train"),
        ("enroot start dino dino inference", "dino inference"),
        ("srun --container-image=tao dino distill", "dino distill"),
    ],
)
def test_every_action_is_found_behind_its_wrappers(read, line, job):
    assert (read(line).is_job, " ".join(read(line).inner[:2]), read(line).out_of_reach) == (True, job, None)


IN_THE_IMAGE = "Inside a container with an old Python"
ADVICE = {
    "docker run image bash flow.sh": IN_THE_IMAGE,
    "sudo docker run image python drive.py": IN_THE_IMAGE,
    "docker run image sh -c 'cd /w && A=1 ./flow'": IN_THE_IMAGE,
    "docker run image bash -c 'ssd train -e a && ssd train -e b'": IN_THE_IMAGE,
    "docker exec -it box /w/flow.sh": IN_THE_IMAGE,
    "docker exec box tao model ssd train": IN_THE_IMAGE,
    "tao model ssd run ./x.sh": IN_THE_IMAGE,
    "apptainer exec --nv ./tao.sif ./x.sh": IN_THE_IMAGE,
    "apptainer exec tao.sif make": IN_THE_IMAGE,
    "enroot start tao /w/x.sh": IN_THE_IMAGE,
    "env TAO_DOCKER_DISABLE=1 tao model ssd run ./x.sh": "in front of the script itself",
    "ssh gpu1 ssd train -e spec": "ssh HOST taorun",
    "nice ssh -p 22 gpu1 'docker run image ssd train'": "ssh HOST taorun",
    "kubectl exec pod -- ssd train": "put taorun in its container image",
    "docker run image cosmos-rl --config a.toml sft.py": "its own controller",
    "tao-client dino create-job": "on a server",
}


@pytest.mark.parametrize("line, advice", ADVICE.items(), ids=ADVICE)
def test_what_may_train_out_of_reach_says_where_to_put_taorun(read, line, advice):
    assert not read(line).is_job
    assert advice in read(line).out_of_reach


@pytest.mark.parametrize(
    "line",
    [
        *(
            "docker ps",
            "docker run -it image",
            "docker run -it image /bin/bash",
            "docker exec box nvidia-smi",
        ),
        *("docker run image sh -c 'ls /w | wc -l'", "docker run image python -c pass", "docker exec box"),
        "docker run image /opt/taorun/bin/python -I -m taorun ./flow.sh",
        *("tao list", "tao info --verbose", "tao model ssd", "tao ssd run ls", "tao model ssd train --help"),
        *("ssh -p 22 gpu1", "ssh gpu1 taorun ssd train", "kubectl get pods", "kubectl run --help", "bash"),
    ],
)
def test_the_rest_is_no_job_and_needs_no_advice(read, line):
    assert (read(line).is_job, read(line).out_of_reach) == (False, None)


WORDS = shlex.split(r"""
    docker exec run container sudo env bash -c python -m torchrun --nproc_per_node tlt-train tlt-export
    apptainer enroot start srun ssh tao model ssd dino train evaluate -e -v --gpus --mount --env-file
    -- - = \' \" '' $X ~ / ² 0 a=b --config-path -cn --gpu_index /iva/ssd/scripts/train.py
    torch.distributed.run nvidia_tao_pytorch.cv.dino.scripts.train 'ssd train; cd' 'ssd train >'
    CUDA_VISIBLE_DEVICES=² TAO_VISIBLE_DEVICES=,
""")


@settings(max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(words=st.lists(st.sampled_from([*WORDS, "x" * 300]), max_size=9))
def test_any_words_can_be_read(tmp_path, words):
    with mock.patch.object(subprocess, "run", side_effect=FileNotFoundError(2, "No such file")):
        command = read_layers(words, host_with(tmp_path))
    assert not (command.is_job and command.out_of_reach)


def host_with_tao(folder, text, *programs):
    host = host_with(folder, "tao", *programs)
    (folder / "bin" / "tao").write_text(text)
    return host


@pytest.mark.parametrize("typed", ["dino train", "tao model dino train", "tao dino train"])
def test_the_api_client_is_not_taken_for_the_launcher(tmp_path, typed):
    assert command_of(typed, host_with_tao(tmp_path, LAUNCHER)).argv == ("tao", "model", "dino", "train")
    with pytest.raises(UsageError, match="`dino` is not on PATH, and the `tao` there is NVIDIA's API client"):
        command_of(typed, host_with_tao(tmp_path, API_CLIENT))
    assert command_of(typed, host_with_tao(tmp_path, API_CLIENT, "dino")).argv == ("dino", "train")


def test_the_api_clients_own_commands_are_left_as_typed(tmp_path):
    command = command_of("tao dino create-job --action train", host_with_tao(tmp_path, API_CLIENT, "dino"))
    assert (command.argv[:3], command.is_job) == (("tao", "dino", "create-job"), False)
    assert "on a server" in command.out_of_reach


# The fields that Docker's API documents for a container, less those that taorun has no use for.
INSPECTED = {
    "Id": "f" * 64,
    "State": {"Running": True},
    "Config": {"Image": "tao:5.0.0-tf1", "Env": ["A=image", "B=image"], "WorkingDir": "/w", "User": ""},
    "HostConfig": {"DeviceRequests": [{"Driver": "", "Count": 0, "DeviceIDs": ["6", "4"]}], "ShmSize": 1024},
    "Mounts": [
        {"Type": "bind", "Source": "/data", "Destination": "/w"},
        {"Type": "volume", "Source": "/var/lib/docker/volumes/v/_data", "Destination": "/w/cache"},
    ],
}


def exec_into(folder, line, **changes):
    answer = Answer(0, json.dumps([INSPECTED | changes]))
    with mock.patch("taorun.runtime.docker_exec.ask", return_value=answer) as ask:
        return command_of(line, host_with(folder, "docker", "sudo")), ask


def test_a_running_container_is_known_from_its_engine(tmp_path):
    command, ask = exec_into(tmp_path, "sudo docker -H unix:///s exec -e B=typed -u 7 box sh -c 'ssd train'")
    site = command.site
    assert [" ".join(call.args[0]) for call in ask.mock_calls] == [
        "sudo -n docker -H unix:///s container inspect box"
    ]
    assert (site.env, site.devices, site.user) == ({"A": "image", "B": "typed"}, ("4", "6"), "7")
    assert (str(site.to_host("a.txt")), site.to_host("cache/a.txt")) == ("/data/a.txt", None)
    assert site.shm_bytes == 1024


@pytest.mark.parametrize("count, devices", [(-1, None), (2, ("0", "1"))])
def test_a_running_container_may_have_its_gpus_by_count(tmp_path, count, devices):
    given = {"DeviceRequests": [{"Count": count, "DeviceIDs": None}], "Devices": None}
    assert exec_into(tmp_path, "docker exec box ssd train", HostConfig=given)[0].site.devices == devices


def test_no_shim_learns_the_id_of_a_running_container(tmp_path):
    command, _ = exec_into(tmp_path, f"docker exec -e TAO_DOCKER_DISABLE=1 {'f' * 64} tao model ssd train")
    launch = prepare_launch(command, command.job, tmp_path, "id")
    assert command.is_job
    assert [runtime.prepare(launch.invocation, launch.state) for runtime in command.runtimes] == [{}, {}]


@pytest.mark.parametrize("inside, is_marked", [("ssd train", True), ("./server.sh", False)])
def test_only_a_job_is_marked_to_be_ended(tmp_path, inside, is_marked):
    command, _ = exec_into(tmp_path, f"docker exec box {inside}")
    launch = prepare_launch(command, command.job, tmp_path, "id")
    assert (launch.marker in " ".join(launch.invocation.argv)) == is_marked


def test_a_stopped_container_is_refused(tmp_path):
    with pytest.raises(UsageError, match="not running; docker start box"):
        exec_into(tmp_path, "docker exec box ssd train", State={"Running": False})
