"""After a failure, the finding that explains it is the advice, and no other finding is."""

import json
import re

import pytest

import taorun
from tests.checks import datasets
from tests.checks.mistakes import MISTAKES, Mistake, edit, in_coco

HEDGE = "may or may not be the cause"
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 3, in main\n    fit()\n'
TOO_LARGE = (
    "ValueError: Dataset size (8) is smaller than the total batch size (16). Not enough data for training."
)

OWN_MISTAKES = {
    "a box of no image": Mistake("mal", in_coco(lambda coco: coco["annotations"][2].update(image_id=-1)), ""),
    "its only path mistyped": Mistake("segformer", edit('/masks"', '/maasks"'), ""),
    "a batch of 16": Mistake("dino", edit("batch_size: 4", "batch_size: 16"), ""),
    "two classes": Mistake("dino", edit("num_classes: 3", "num_classes: 2"), ""),
}
# By a mistake: how TAO ends on it, and what the advice must say.
FAILURES = {
    "a box of no image": ("KeyError: -1", r"annotations\[2\] has image_id -1"),
    "its only path mistyped": (
        "FileNotFoundError: [Errno 2] No such file or directory: '@DATA@/maasks/images/train'",
        r"did you mean \S+/masks\?",
    ),
    "a mapping to another name": ("KeyError: 'vehicle'", r'mapping\[0\].value \(line 8\) is "vehicle"'),
    "no label files": (
        '  File "iva/common/utils.py", line 9, in on_train_begin\n'
        "    lr = self.get_learning_rate(self.global_step / float(self.max_iterations))\n"
        "ZeroDivisionError: float division by zero",
        r"masks/train .*holds no .txt file",
    ),
    "a width of 70": ("AssertionError: width must be multiple of 32", r"output_width \(line 33\).*write 64"),
    "no saturation": ("AssertionError: saturation must be at least 1.0", "saturation is left out"),
    "an image cut short": ("OSError: image file is truncated", "000003.png is cut short.*reaches that file"),
    "a mistyped folder": (
        "FileNotFoundError: [Errno 2] No such file or directory: '@DATA@/kitti/train/labels'",
        r"did you mean \S+/train/label\?$",
    ),
    "a web page for weights": (
        "OSError: Invalid model: /tmp/tmpkv4deb_x.hdf5, please check the key used to load the model",
        "weights.hdf5 .*is a web page",
    ),
    "an unclosed block": (
        'ParseError: 31:1 : Message type "NMSConfig" has no field named "augmentation_config".',
        "line 30: this { is never closed",
    ),
    "a spec named .yml": (
        "omegaconf.errors.ConfigKeyError: Key 'results_dir' not in 'Config'\n    full_key: train.results_dir",
        r"rename \S+/spec.yml to spec.yaml",
    ),
    "a mask too few": (
        "ValueError: Found input variables with inconsistent numbers of samples: [16, 15]",
        "has 16 images.* 15 masks",
    ),
    "a class less in validation": (
        "ValueError: Number of classes in train and val don't match.",
        "train/bus",
    ),
    "no area": ("KeyError: 'area'", r"annotations\[2\] has no numeric area"),
    "a character that is not listed": ("KeyError: 'u'", "train.txt:1 has 'u'"),
    "a batch of 16": (TOO_LARGE, r"batch_size \(line 20\).*training set has 8.*lower it to 4 or less"),
    "two classes": (
        "/pytorch/aten/ScatterGatherKernel.cu:365: Assertion `idx_dim >= 0 && idx_dim < index_size` failed.",
        r"num_classes \(line 19\).*write 3",
    ),
    "fewer than no workers": (
        "ValueError: num_workers option should be non-negative",
        r"workers \(line 13\).*1 or more",
    ),
    "fewer than no epochs": (
        "AssertionError: Checkpoint interval 1 > Number of epochs -1.Please set checkpoint_interval <= -1",
        r"^train.num_epochs \(line 15\).*1 or more",
    ),
    "no clips": (
        "ValueError: num_samples should be a positive integer value",
        r"clips/train .*holds no data",
    ),
}


def spoiled(case_of, *names):
    mistakes = [(MISTAKES | OWN_MISTAKES)[name] for name in names]
    case = case_of(mistakes[0].spec)
    for mistake in mistakes:
        mistake.make(case)
    return case


def advice_on(case, error):
    log = TRACEBACK + error.replace("@DATA@", str(case.data)) + "\n"
    return taorun.explain(log, spec=case.spec, network=case.network).advice


def fail_with(user, case, error, *options):
    """The advice of a supervised run, and what it printed."""
    user.write_program(case.network, f"say({TRACEBACK + error + chr(10)!r}); sys.exit(1)")
    done = user.run(*options, *case.line.split())
    assert done.returncode == 1
    return user.show()["attempts"][0]["advice"], done.stderr


@pytest.mark.parametrize("name", FAILURES)
def test_the_finding_is_the_advice(case_of, name):
    error, expected = FAILURES[name]
    advice = advice_on(spoiled(case_of, name), error)
    assert re.search(expected, advice) and HEDGE not in advice, advice


YOLO = ("a width of 70", "no saturation", "an image cut short", "a mistyped folder", "a web page for weights")


@pytest.mark.parametrize("name", [each for each in YOLO if each != "an image cut short"])
def test_of_several_mistakes_it_is_the_one_that_the_job_died_of(case_of, name):
    error, expected = FAILURES[name]
    assert re.search(expected, advice_on(spoiled(case_of, *YOLO), error))


@pytest.mark.parametrize("name", YOLO)
def test_another_mistake_is_never_given_as_the_cause(case_of, name):
    case = spoiled(case_of, name)
    for other in (each for each in FAILURES if each != name):
        certain = advice_on(case, FAILURES[other][0]).partition(HEDGE)[0]
        assert not re.search(FAILURES[name][1], certain), other


def test_a_spec_that_does_not_parse_is_not_blamed_for_a_failure_of_the_data(case_of):
    case = spoiled(case_of, "an unclosed block")
    assert "never closed" not in advice_on(case, "OSError: image file is truncated")


def test_a_fatal_mistake_is_offered_with_a_doubt_and_a_harmless_one_not_at_all(case_of):
    case = spoiled(case_of, "half without labels")
    assert "no 000000.txt" not in advice_on(case, "RuntimeError: something new")
    MISTAKES["a width of 70"].make(case)
    assert re.search(f"{HEDGE}: .*output_width", advice_on(case, "RuntimeError: something new"))
    assert "output_width" not in advice_on(case, "RuntimeError: CUDA out of memory")


@pytest.mark.parametrize(
    "error, expected",
    [
        ("NotImplementedError: Unsupported backbone: mit_b0", r"See model.backbone.type in \S+, line 4"),
        ("Missing mandatory value: dataset.segment.list", r"spec.yaml does not set dataset.segment.list"),
        ("FileNotFoundError: No such file or directory: '@DATA@/masks/x'", "See dataset.segment.root_dir"),
        (
            TOO_LARGE.replace("(8)", "(3)").replace("(16)", "(4)"),
            r"^Lower \S+batch_size \(line 11\) to 3 or less",
        ),
        (TOO_LARGE.replace("(8)", "(6)").replace("(16)", "(8)"), "to 3 or less"),  # on two GPUs
    ],
)
def test_without_a_finding_the_spec_tells_the_setting(case_of, error, expected):
    assert re.search(expected, advice_on(case_of("segformer"), error))


def test_a_supervised_run_gives_the_advice_that_explain_does(user_with, case_of):
    case, error = spoiled(case_of, "a mapping to another name"), "KeyError: 'vehicle'"
    advice, printed = fail_with(user_with("container"), case, error)
    assert "(line 8)" in advice and advice == advice_on(case, error)
    assert "(line 8)" in " ".join(printed.partition("failed after")[2].split())


def test_a_damaged_image_outside_the_sample_is_found_after_it_ends_the_job(user_with, case_of):
    case, user = case_of("classification_tf2"), user_with("container")
    image = datasets.image()
    for number in range(520):
        case.write(f"folders/train/car/x{number:03}.png", image)
    case.write("folders/train/pedestrian/x.png", image[:100])
    advice, _ = fail_with(user, case, "OSError: image file is truncated", "--strict")
    assert "pedestrian/x.png is cut short" in advice and user.show()["findings"] == []


def test_with_skip_checks_no_data_is_read_and_the_spec_still_tells_what_it_can(user_with, case_of):
    case = spoiled(case_of, "a batch of 16")
    advice, _ = fail_with(user_with("container"), case, TOO_LARGE, "--skip-checks")
    assert advice.startswith("Lower dataset.batch_size (line 20) to 8 or less: the training set has 8")


def test_checks_that_die_leave_the_kinds_advice(user_with, case_of):
    case, user = spoiled(case_of, "an image cut short"), user_with("container")
    datasets.write(case.folder / "broken" / "pyfive.py", "import os; os._exit(9)")
    user.env["PYTHONPATH"] = str(case.folder / "broken")
    error = "OSError: image file is truncated"
    assert fail_with(user, case, error)[0] == taorun.explain(error).advice


def test_the_advice_of_a_users_own_signature_is_kept(case_of, tmp_path):
    case = spoiled(case_of, "a mapping to another name")
    own = '[[signatures]]\nkind = "label_mismatch"\nliteral = "KeyError"\nadvice = "Ask Kim."\n'
    config = datasets.write(tmp_path / "config.toml", own)
    advice = taorun.explain("KeyError: 'vehicle'", config=config, spec=case.spec).advice
    assert advice.startswith("Ask Kim. ") and "(line 8)" in advice


@pytest.mark.parametrize(
    "log, network",
    [
        ("", "yolo_v4"),
        ('  File "/usr/lib/iva/ssd/scripts/train.py", line 1, in main\n', "ssd"),
        ("[INFO] nvidia_tao_tf1.cv.retinanet.scripts.train 12: Loading\n", "retinanet"),
    ],
)
def test_explain_takes_the_network_from_the_log_or_else_from_the_spec(case_of, log, network):
    case = spoiled(case_of, "a misspelled key")
    error = 'ParseError: 15:3 : Message type "TrainingConfig" has no field named "batchsize_per_gpu".'
    assert f"{network} has no " in taorun.explain(log + error, spec=case.spec).advice


@pytest.mark.parametrize(
    "spec, package", [("classification_pyt", "classification"), ("ssd", "ssd"), ("ssd", "")]
)
def test_a_network_that_shares_anothers_package_is_not_taken_for_it(case_of, spec, package):
    case = case_of(spec)
    case.spec.write_text(case.spec.read_text().replace("ssd_config", "dssd_config"))
    log = f'  File "/usr/lib/cv/{package}/scripts/train.py", line 1, in main\nRuntimeError: something new'
    assert taorun.explain(log, spec=case.spec).advice == taorun.explain(log).advice


def test_explain_reads_the_data_through_the_mounts_file(case_of, monkeypatch):
    case = spoiled(case_of, "an image cut short")
    case.edit(str(case.data), "/workspace/data")
    error = "OSError: image file is truncated"
    # Without the file, the log may be of another machine, and nothing is made of the missing paths.
    monkeypatch.setenv("LAUNCHER_MOUNTS", str(case.folder / "mounts.json"))
    assert advice_on(case, error) == taorun.explain(error).advice
    mounts = {"Mounts": [{"source": str(case.data), "destination": "/workspace/data"}]}
    datasets.write(case.folder / "mounts.json", json.dumps(mounts))
    assert advice_on(case, error).startswith(f"{case.data}/kitti/train/image/000003.png is cut short")


def test_explain_masks_the_specs_key(case_of):
    case = case_of("ocrnet")
    case.edit("model:", "encryption_key: a-long-model-key\nmodel:")
    found = taorun.explain("ValueError: cannot use a-long-model-key", spec=case.spec)
    assert "a-long-model-key" not in json.dumps(found.to_json()) and "<KEY>" in found.evidence[0].text


@pytest.mark.parametrize(
    "keywords, complaint",
    [
        ({"spec": "nowhere.txt"}, "cannot read the spec .*nowhere.txt: No such file"),
        ({"spec": "/"}, "not a regular file"),
        ({"spec": 3}, "the path of a file"),
        ({"spec": "a.txt", "network": "sdd"}, 'no network is called "sdd"; did you mean '),
        ({"network": "ssd"}, "only with a spec"),
    ],
)
def test_explain_refuses_a_spec_or_a_network_that_is_none(keywords, complaint):
    with pytest.raises(taorun.UsageError, match=complaint):
        taorun.explain("KeyError: 3", **keywords)
