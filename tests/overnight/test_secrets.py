"""Keys and tokens reach the job, but no record and none of taorun's own words."""

import stat

import pytest

from tests.overnight.desk import KEY, finished
from tests.rig.terminal import wait_until
from tests.standin.machine import Machine
from tests.standin.stage import WORKSPACE

TOKEN = "dG9rZW4tZm9yLXRoZS1uaWdodA"
OUT_OF_MEMORY = "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB"


def assert_kept_secret(desk, ran, *secrets):
    """The job did print them; its live output is not masked."""
    files = {str(path): path.read_text() for path in desk.records.rglob("*") if path.is_file()}
    own_words = {"stderr": ran.stderr[ran.stderr.index("taorun: ") :]}
    for secret in secrets:
        assert secret in ran.stdout
        assert [name for name, text in (files | own_words).items() if secret in text] == []
    assert desk.leftovers() == []


def test_a_key_in_a_flag_and_a_token_in_the_mounts_file(desk_with):
    desk = desk_with("launcher", Machine(max_batch=8))
    envs = [{"variable": "WANDB_API_KEY", "value": TOKEN}]
    desk.stage.set_mounts({desk.stage.workspace: WORKSPACE}, Envs=envs)
    words = desk.job()
    desk.before_training('echo "logging in with $WANDB_API_KEY"')
    ran = desk.taorun(*words, "-k", KEY)
    assert ran.returncode == 0
    assert_kept_secret(desk, ran, KEY, TOKEN)
    retry = desk.stage.calls()[1]
    assert (retry.settings.key, retry.environment["WANDB_API_KEY"]) == (KEY, TOKEN)
    assert "<WANDB_API_KEY>" in next(desk.records.rglob("mounts.json")).read_text()


@pytest.mark.parametrize("option", [f"HF_TOKEN={TOKEN}", "HF_TOKEN"], ids=["given", "passed on"])
def test_a_token_given_to_docker_run(desk_with, option):
    desk = desk_with("docker", Machine(unknown_fault=True))
    words = desk.job("ssd", "-e", option)
    desk.before_training('echo "ValueError: the hub refused $HF_TOKEN"; exit 1')
    ran = desk.taorun(*words, env={"HF_TOKEN": TOKEN} if "=" not in option else {})
    assert "the hub refused <HF_TOKEN>" in ran.stderr
    assert_kept_secret(desk, ran, TOKEN)


@pytest.mark.parametrize("setting", ["wandb.api_key", "train.wandb.key", "visualizer.wandb_config.key"])
def test_a_key_in_a_yaml_spec_and_a_token_in_an_override(desk_with, setting):
    desk = desk_with("container")
    desk.job()
    spec = desk.stage.workspace / "train.yaml"
    spec.write_text(f"encryption_key: {KEY}\nresults_dir: {desk.results}\ndataset:\n  batch_size: 2\n")
    desk.before_training(f"echo \"$@\"; tr : ' ' < \"$3\" | cut -d ' ' -f 3; echo {OUT_OF_MEMORY}; exit 1")
    (desk.stage.layout.networks / "ssd").rename(desk.stage.layout.networks / "dino")
    ran = desk.taorun("dino", "train", "-e", str(spec), f"{setting}={TOKEN}")
    assert len(desk.show()["attempts"]) == 2
    assert_kept_secret(desk, ran, KEY, TOKEN)


def test_a_token_in_the_shell_that_starts_the_launcher(desk_with):
    desk = desk_with()
    assert desk.taorun(*desk.job(), env={"NVIDIA_API_KEY": TOKEN, "DOCKER_PASSWORD": TOKEN}).returncode == 0
    assert TOKEN not in desk.journals()[0].read_text()


def test_a_key_split_across_chunks(desk_with):
    desk = desk_with("container")
    words, gate = desk.job(), desk.stage.folder / "gate"
    desk.before_training(
        f"printf 'using {KEY[:9]}'; until [ -e {gate} ]; do sleep 0.02; done; echo {KEY[9:]}"
    )
    taorun = desk.start(*words, "-k", KEY, bufsize=0)
    assert taorun.stdout.read(100).endswith(KEY[:9].encode())
    gate.touch()
    assert_kept_secret(desk, finished(taorun), KEY)
    assert "using <KEY>\n" in desk.taorun("logs").stdout


def test_derived_files_are_private_and_go_with_their_attempt(desk_with):
    desk = desk_with("launcher", Machine(max_batch=8, seconds_per_step=3600, images=16))
    taorun = desk.start(*desk.job(), umask=0)
    wait_until(lambda: len(desk.stage.calls()) == 2)
    (folder,) = desk.tmp.iterdir()
    assert (folder / "mounts.json").exists() and (folder / "spec" / desk.spec.name).exists()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    taorun.terminate()
    finished(taorun)
    assert not folder.exists()


@pytest.mark.parametrize("word", ["validation", "succeeded", "results"])
def test_a_secret_that_is_an_ordinary_word_changes_no_decision(desk_with, word):
    desk = desk_with("container", Machine(max_eval_batch=4))
    assert desk.taorun(*desk.job(), env={"SSH_KEY_NAME": word}).returncode == 0
    first, *_, last = (call.settings for call in desk.stage.calls())
    assert (last.batch, last.eval_batch) == (first.batch, 4)
    assert desk.show()["outcome"] == "succeeded"


@pytest.mark.parametrize(
    "words, secret",
    [(["-k", "$ecret-model-key"], "$ecret-model-key"), (["--notify", f"json://127.0.0.1/{TOKEN}"], TOKEN)],
    ids=["a key that begins with $", "--notify after the job"],
)
def test_a_secret_where_none_is_expected(desk_with, words, secret):
    desk = desk_with("container")
    job = desk.job()
    desk.before_training('echo "ValueError: cannot use $*"; exit 1')
    assert_kept_secret(desk, desk.taorun(*job, *words), secret)
