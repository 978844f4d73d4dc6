import json
import shlex

import pytest

from taorun.config import options_to_record, resolve_options, split_options
from taorun.errors import UsageError
from taorun.options import Options


@pytest.fixture
def resolve(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TAORUN_SKIP_CHECKS")
    (tmp_path / "taorun").mkdir()

    def resolve(*words, recorded=None, **env):
        for name, value in {"XDG_CONFIG_HOME": str(tmp_path), **env}.items():
            monkeypatch.setenv(name, value)
        return resolve_options(split_options(words)[0], recorded)

    return resolve


def test_options_end_where_the_job_begins():
    words = shlex.split("--deny xla --deny=lr,amp --raw-data a b --max-time 2h ssd --name x")
    given = {"deny": ("xla", "lr", "amp"), "raw_data": ("a", "b"), "max_time": 7200}
    assert split_options(words) == (given, ["ssd", "--name", "x"])


def test_precedence(resolve, tmp_path):
    keys = ["grace", "min_batch", "min_gpus", "max_attempts", "retry_delay"]
    for path, first in (("named.toml", 3), ("taorun.toml", 4), ("taorun/config.toml", 5)):
        (tmp_path / path).write_text("".join(f"{key} = {first}\n" for key in keys[:first]))
    options = resolve("--grace", "1", "--config", "named.toml", TAORUN_GRACE="2", TAORUN_MIN_BATCH="2")
    assert [getattr(options, key) for key in keys] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_as_people_save_it(resolve, tmp_path, encoding):
    text = '# mine\r\n\tmin-batch = 4\r\ndeny = ["xla"]  # why\r\nsame_results = true\r\n'
    (tmp_path / "taorun.toml").write_bytes(text.encode(encoding))
    assert resolve() == Options(min_batch=4, deny=("xla",), same_results=True)


@pytest.mark.parametrize(
    "config, env, said",
    [
        (
            "",
            {"TAORUN_MIN_BATCH": "eight"},
            '--min-batch is "eight" (from TAORUN_MIN_BATCH); give a whole number',
        ),
        ("grace = -1", {}, "(from taorun.toml); give seconds"),
        ("grace = nan", {}, "give seconds"),
        ("min_batch = true", {}, "give a whole number"),
        ("grase = 1", {}, "did you mean --grace?"),
        ("grace = ", {}, "cannot read the config file taorun.toml"),
        ("on_event = 'rm -r ~'", {}, "as in a cloned repository"),
    ],
)
def test_a_bad_value_names_its_source(resolve, tmp_path, config, env, said):
    (tmp_path / "taorun.toml").write_text(config)
    with pytest.raises(UsageError) as refusal:
        resolve(**env)
    assert said in str(refusal.value)


def test_a_runs_record_ranks_below_what_is_given_now_and_above_the_usual_files(resolve, tmp_path):
    keys = ["grace", "min_batch", "min_gpus", "max_attempts", "retry_delay"]
    for path, first in (("named.toml", 3), ("taorun.toml", 5)):
        (tmp_path / path).write_text("".join(f"{key} = {first}\n" for key in keys[:first]))
    recorded = dict.fromkeys(keys[:4], 4)
    options = resolve("--grace", "1", "--config", "named.toml", recorded=recorded, TAORUN_MIN_BATCH="2")
    assert [getattr(options, key) for key in keys] == [1, 2, 3, 4, 5]


def test_a_config_file_does_not_set_what_a_resumed_run_began_without(resolve, tmp_path):
    (tmp_path / "taorun.toml").write_text('set = ["epochs=99"]\nsame_results = true\nmax_attempts = 1')
    recorded = json.loads(json.dumps(options_to_record(Options())))
    assert resolve(recorded=recorded) == Options()


def test_gpus_are_whole_numbers(resolve):
    assert resolve("--gpu-pool", "00,01").gpu_pool == (0, 1)
    with pytest.raises(UsageError, match="GPU numbers"):
        resolve("--gpu-pool", "1e1")
