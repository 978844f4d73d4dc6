from dataclasses import replace

import pytest

from taorun.report.answers import run_answers, sweep_answers
from tests.report.records import BATCH, DALI, Record, sweep_of


def retried(record, *changes, **fields):
    return record.start().fail().start(*changes, **fields).train().finish()


RUNS = {
    "clean": (lambda r: r.start().train().finish(), "good good good", "mAP = 0.5000"),
    "harmless change": (lambda r: retried(r, DALI), "good good good", "true → false (same results)"),
    "smaller batch": (lambda r: retried(r, BATCH), "good care care", "16 → 8 (changes results)"),
    "started over": (lambda r: retried(r, weights_from="/w"), "good good care", "started over"),
    "zero": (lambda r: r.start().train(scores=[0.0]).finish(), "good good bad", "scored zero"),
    "zero loss": (lambda r: r.start().train(scores=[0], name="val_loss").finish(), "good good good", "0"),
    "got worse": (lambda r: r.start().train(scores=[0.6, 0.3]).finish(), "good good care", "earlier epoch"),
    "no score": (lambda r: r.start().finish(), "good good care", "no validation score"),
    "no model": (lambda r: r.start().train().finish(model=None), "good good care", "No model file"),
    "unverified": (lambda r: r.start().train().finish(verified=False), "good good care", "no sign of"),
    "warned": (lambda r: r.start().train().finish(warning="stale"), "good good care", "stale"),
    "gave up": (lambda r: r.start().fail().end("gave_up", reason="no remedy"), "bad good bad", "no remedy"),
    "cancelled": (lambda r: r.start().end("cancelled"), "bad good bad", "No, it was cancelled"),
    "lost at once": (lambda r: r, "bad good bad", "taorun was killed"),
}


@pytest.mark.parametrize("story, tones, words", RUNS.values(), ids=RUNS)
def test_a_run(story, tones, words):
    answers = run_answers(story(Record()).read())
    assert [answer.tone for answer in answers] == tones.split()
    assert words in " ".join(text for answer in answers for text in (answer.headline, *answer.details))


def test_a_running_run_is_not_judged():
    run = replace(Record().start().train().read(), outcome="running")
    assert [answer.headline for answer in run_answers(run)] == ["Not yet", "Nothing", "Too early to tell"]


def test_a_setting_that_changed_often_is_one_line():
    record = Record().start()
    for batch in (32, 16, 8, 4):
        record.fail().start(BATCH | {"old": 2 * batch, "new": batch})
    assert run_answers(record.read())[1].details == ["train.batch_size: 64 → … → 8 → 4 (changes results)"]


BEST, ALTERED = (2, {"lr": 1}, 0.5), {"changes": [BATCH], "changes_results": True}
SWEEPS = {
    "clean": ([BEST, (1, {"lr": 2}, None, {"outcome": "pruned"})], "good good good", "Trial 2 is best"),
    "one failed": ([BEST, (1, {"lr": 2}, None, {"outcome": "gave_up"})], "care good good", "Trial 2 is best"),
    "best altered": ([(*BEST, ALTERED)], "good care care", "Trial 2 is best"),
    "zero": ([(1, {"lr": 1}, 0.0)], "good good bad", "No, the best scored zero"),
    "none finished": ([(1, {"lr": 1}, None, {"outcome": "stopped"})], "bad good bad", "Nothing to rank"),
}


@pytest.mark.parametrize("trials, tones, verdict", SWEEPS.values(), ids=SWEEPS)
def test_a_sweep(trials, tones, verdict):
    answers = sweep_answers(sweep_of(*trials))
    assert ([answer.tone for answer in answers], answers[2].headline) == (tones.split(), verdict)


def test_a_cancelled_search_did_not_finish_and_a_tie_is_told():
    finish, _, trust = sweep_answers(sweep_of(BEST, (3, {"lr": 2}, 0.5, {"rank": 1}), outcome="cancelled"))
    assert finish.headline == "No, it was cancelled"
    assert trust.details[-1] == "1 other trial scored the same."
