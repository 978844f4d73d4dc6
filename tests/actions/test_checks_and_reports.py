"""What the checks and the reports say of an action other than a training."""

import json


def test_strict_refuses_a_missing_model_but_not_a_trainings_missing_data(desk_with):
    desk = desk_with()
    desk.host("data").rename(desk.host("gone"))
    assert desk.run("--strict", *desk.words("evaluate"))["findings"] == []
    desk.model += ".missing"
    refused = desk.user.run("--strict", *desk.words("evaluate"))
    assert (refused.returncode, len(desk.stage.calls())) == (2, 1)
    findings = json.loads(desk.user.run("doctor", "--json", *desk.words("evaluate")).stdout)["findings"]
    [missing] = [each["message"] for each in findings if each["check"] == "paths"]
    assert desk.model in missing and missing in refused.stderr


def test_a_report_tells_of_the_score_or_the_output_and_of_no_training(desk_with):
    desk = desk_with()
    for action, answer in (("evaluate", "mAP = 0.5000"), ("export", "Its output is there")):
        desk.run(*desk.words(action))
        post = desk.user.run("report", "--markdown", "it").stdout.decode()
        assert f"**What came of it?** {answer}" in post and "Training" not in post
