import pytest

from taorun.diagnose import Catalogue
from taorun.supervisor.output import Output
from taorun.tao.scores import is_higher_better, score_in_record, scores_in_log
from tests.shared_data import DATA, needs_shared


@pytest.mark.parametrize(
    "kpi, expected",
    [
        (
            {"validation_loss": "3.1", "mean average precision": "0.71"},
            ("mean average precision", 0.71, True),
        ),
        ({"mean average precision": "nan"}, None),
        ({"val_loss": 0.2, "val_acc": 0.9, "train_acc": 1}, ("val_acc", 0.9, True)),
        ({"evaluation_cost ": 4.5}, ("evaluation_cost", 4.5, False)),
        ({"Average precision": 0.9, "Mean IOU": 0.8}, ("Mean IOU", 0.8, True)),
        ({"accuracy_top-1": 91.5, "accuracy_top-5": 99}, ("accuracy_top-1", 91.5, True)),
        ({"AP11": 50.5, "AP40": 52.5}, ("AP40", 52.5, True)),
        ({"train_loss": 0.1, "train_acc": 1}, None),
        ({"AP50": 60, "AP": "n/a"}, None),
    ],
)
def test_the_score_in_a_status_record(kpi, expected):
    score = score_in_record(kpi, 3)
    assert (score and (score.name, score.value, is_higher_better(score.name))) == expected


@pytest.mark.parametrize(
    "name", ["val_error", "val_mae", "RMSE", "valLoss", "logloss", "fid50k_full", "val/abs_rel", "val/epe"]
)
def test_a_metric_that_should_fall(name):
    assert not is_higher_better(name)


@pytest.mark.parametrize(
    "name", ["mean_confidence", "repeatability", "val_mAP", "mIoU", "AP40", "ACC_all", "relevance"]
)
def test_a_metric_that_should_rise(name):
    assert is_higher_better(name)


def test_a_classs_precision_is_no_score():
    log = b"car    AP    0.9\n       mAP   0.71\nAccuracy: 90 / 100  0.9\n"
    assert [(score.name, score.value) for score in scores_in_log(log, 1)] == [
        ("mAP", 0.71),
        ("accuracy", 0.9),
    ]


@needs_shared
@pytest.mark.parametrize(
    "name, last",
    [("ssd-1", 0.676), ("detectnet_v2-1", 92.2268), ("faster_rcnn-1", 0.7112), ("classification_tf1-1", 1)],
)
def test_the_last_score_in_a_real_log(name, last):
    output = Output(Catalogue(), note=print)
    output.add(1, (DATA / "healthy" / f"{name}.log").read_bytes())
    output.finish()
    assert output.take_scores()[-1].value == last


@pytest.mark.parametrize("release, name", [(3, "mAP"), (5, "mean average precision")])
def test_a_run_has_its_metric_with_or_without_a_status_file(user_with, release, name):
    user = user_with(release=release)
    user.run(*user.stage.write_experiment("yolo_v4").words)
    assert user.show()["metric"] == {"name": name, "last": 0.2857, "best": 0.2857, "higher_is_better": True}
