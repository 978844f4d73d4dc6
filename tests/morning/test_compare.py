"""`taorun compare`."""

import json

import pytest

from tests.report.records import BATCH, Record

SPEC = (
    "results_dir: /out/{id}\nencryption_key: <KEY>\ntrain:\n  batch_size: {batch}\n  optim: {{lr: {rate}}}\n"
)


def record(run_id, *arguments, batch=16, rate="0.0001", spec=SPEC, **fields):
    argv = ["tao", "model", "dino", "train", "-e", "/specs/a.yaml", *arguments]
    made = Record(run_id, **{"name": run_id, "network": "dino"} | fields)
    return made.start(spec=spec.format(id=run_id, batch=batch, rate=rate), argv=argv)


@pytest.fixture
def compared(taorun_prints):
    return lambda *names: json.loads(taorun_prints("compare", "--json", *names))


def test_only_the_experiment_counts_however_it_is_spelled(compared):
    record("a", "train.gpu_ids=[1]").epochs(0.4).finish()
    other_editor = "\ufeff# mine\r\ntrain: {{optim: {{lr: 1e-4}}, batch_size: 4}}\r\nout: ''\r\n"
    record("b", "train.batch_size=16", "results_dir=/b", spec=other_editor).epochs(0.5).finish()
    record("c", "train.optim.lr=2e-4", "+train.seed=7", "--fast").epochs(0.6).finish()

    assert compared("a", "b")["differences"] == {}
    found = compared("c", "a", "b")
    assert [run["id"] for run in found["runs"]] == ["c", "a", "b"] and found["warnings"] == []
    assert found["differences"] == {
        "train.optim.lr": [0.0002, 0.0001, 0.0001],
        "train.seed": [7, None, None],
        "--fast": [True, None, None],
    }


def test_what_hides_a_difference_and_what_only_looks_like_one(compared):
    spec = "model: {{backbone: a.pth, use_token: {rate}}}\nwandb: {{key: secret-of-{id}}}"
    record("a", spec=spec, rate="true").finish()
    record("b", "~model.backbone", spec=spec, rate="false").finish()
    assert compared("a", "b")["differences"] == {
        "model.backbone": ["a.pth", None],
        "model.use_token": [True, False],
    }

    def mapping(run_id, *pairs, flags=()):
        blocks = "".join(f'classes {{ key: "{key}" value: "{value}" }}' for key, value in pairs)
        made = Record(run_id).write("attempt_started", number=1, spec="a.txt", argv=["ssd", "train", *flags])
        (made.finish().folder / "a.txt").write_text(f"dataset_config {{ {blocks} }}")

    mapping("c", ("car", "car"), ("van", "car"))
    mapping("d", ("van", "van"), ("car", "car"), flags=["--gpus", "1"])
    assert compared("c", "d")["differences"] == {"dataset_config.classes.van": ["car", "van"]}


def test_a_remedy_is_marked_and_warned_of(taorun_prints):
    record("a").epochs(0.4).finish()
    retried = record("b", rate=0.5).fail()
    spec = SPEC.format(id="b", batch=8, rate=0.5) + "  resume_training_checkpoint_path: /out/b/1.pth\n"
    retried.start(BATCH, spec=spec).epochs(0.5).finish()

    text = " ".join(taorun_prints("compare", "a", "b").split())

    assert "score mAP = 0.4000 mAP = 0.5000" in text
    assert "train.batch_size 16 8* train.optim.lr 0.0001 0.5 * not as first typed" in text
    assert text.endswith(
        "warning: b did not run as first typed, which makes the comparison unfair: batch_size 16 -> 8."
    )


def test_scores_that_are_not_alike_are_warned_of(compared):
    record("a").epochs(0.4).fail().end("gave_up")
    record("b").epochs(0.5, name="val_loss").finish()
    unfinished, metrics = compared("a", "b")["warnings"]
    assert unfinished.startswith("a has not finished") and metrics.endswith("mAP, val_loss.")


def test_a_model_whose_own_epoch_has_no_score_is_warned_of(compared):
    record("a").epochs(0.9).finish(model_epoch=80)
    record("b").epochs(0.5).finish()
    assert compared("a", "b")["warnings"][0].endswith("that score is of epoch 1.")


def test_many_runs_and_long_values_fit_80_columns(taorun_prints):
    names = [f"a-long-name-of-run-{number}" for number in range(7)]
    for number, name in enumerate(names):
        record(f"{number:08}", f"data=/{'folder/' * 6}{number}", name=name, rate=number).epochs(0.4).finish()
    text = taorun_prints("compare", *names)
    assert max(map(len, text.splitlines())) <= 80
    assert all(text.count(name) == 2 for name in names) and f"/{'folder/' * 6}6" in text


@pytest.mark.parametrize(
    "names, said", [(["a"], "two different"), (["a", "a"], "two different"), (["a", "z"], '"z"')]
)
def test_bad_usage(taorun_prints, names, said):
    record("a").finish()
    assert said in taorun_prints("compare", *names, status=2)


def test_supervised_runs_differ_in_what_was_set_and_not_in_how_they_resumed(user_with):
    user = user_with(max_batch=8, from_epoch=2)
    words = user.stage.write_experiment("ssd", tfrecords=False).words
    user.run("--name", "a", *words, "-k", "one-long-secret")
    user.run(
        "--name",
        "b",
        "--set",
        "batch_size=4",
        "--set",
        "results=/workspace/tao-experiments/b",
        *words,
        "--use_amp",
    )
    found = json.loads(user.run("compare", "a", "b", "--json").stdout)
    assert found["runs"][0]["attempts"][1]["resumed_from"]
    assert found["differences"] == {"training_config.batch_size_per_gpu": [8, 4], "--use_amp": [None, True]}
