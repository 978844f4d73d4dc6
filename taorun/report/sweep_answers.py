"""The morning's three questions, answered for a sweep."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from taorun.report.answers import CHANGED, FINISHED, TRUSTED, Answer, Tone
from taorun.report.wording import counted, outcome, score, spelled

Sweep = Mapping[str, Any]  # as `taorun.sweeps.read_sweep` gives it, with the trials in ranked order


def sweep_answers(sweep: Sweep) -> list[Answer]:
    return [_did_it_finish(sweep), _what_was_changed(sweep), _can_i_trust_the_best(sweep)]


def _did_it_finish(sweep: Sweep) -> Answer:
    outcomes = Counter(trial["outcome"] for trial in sweep["trials"])
    finished, total = outcomes.pop("succeeded", 0), len(sweep["trials"])
    tally = f"{finished} of {counted(total, 'trial')}"
    details = [f"{outcome(name).capitalize()}: {count}." for name, count in outcomes.most_common()]
    if sweep["outcome"] == "running":
        return Answer(FINISHED, "open", f"Not yet: {tally}", details)
    details += [f"The sweep ended: {sweep['reason']}."] if sweep["reason"] else []
    if sweep["outcome"] in ("stopped", "cancelled", "lost"):
        return Answer(FINISHED, "bad", f"No, it was {sweep['outcome']}", [f"{tally} did.", *details])
    if finished and finished + outcomes["pruned"] == total:
        return Answer(FINISHED, "good", f"Yes, {tally}", details)
    return Answer(FINISHED, "care" if finished else "bad", f"{tally} did", details)


def _what_was_changed(sweep: Sweep) -> Answer:
    changed = [trial for trial in sweep["trials"] if trial["changes"]]
    if not changed:
        return Answer(CHANGED, "good", "Only what you swept", list(sweep["keys"]))
    settings = dict.fromkeys(change["setting"] for trial in changed for change in trial["changes"])
    details = [f"Adjusted by taorun: {', '.join(settings)}."]
    altered = sum(bool(trial["changes_results"]) for trial in changed)
    if altered:
        details.append(f"That changes the results of {counted(altered, 'trial')}.")
    tone: Tone = "care" if altered else "good"
    return Answer(CHANGED, tone, f"Settings in {counted(len(changed), 'trial')}", details)


def _can_i_trust_the_best(sweep: Sweep) -> Answer:
    leaders = [trial for trial in sweep["trials"] if trial["rank"] == 1]
    is_running = sweep["outcome"] == "running"
    if not leaders:
        reason = ["No trial has finished with a validation score."]
        return Answer(TRUSTED, "open" if is_running else "bad", "Nothing to rank", reason)
    best, *tied = leaders
    details = [f"{sweep['metric']}: {score(best['metric'])}"]
    details += [f"{key}: {spelled(value)}" for key, value in best["values"].items()]
    details += [f"{counted(len(tied), 'other trial')} scored the same."] if tied else []
    if sweep["higher_is_better"] and best["metric"] == 0:
        return Answer(TRUSTED, "bad", "No, the best scored zero", details)
    headline = f"Trial {best['number']} is best{' so far' * is_running}"
    if best["changes_results"]:
        return Answer(TRUSTED, "care", headline, [*details, "It was not trained quite as you asked."])
    return Answer(TRUSTED, "open" if is_running else "good", headline, details)
