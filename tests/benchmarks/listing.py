"""`taorun runs` over 5,000 records, against `tail` reading the last line of each."""

import json
import shutil
from statistics import median

from tests.benchmarks.bench import TAORUN, bench, report

COUNT = 5000
_OLDER_FIELDS = ("id", "outcome", "started", "name", "network", "attempts", "epoch", "epochs", "remedies")


def with_older_brief(journal):
    """As release 0.1.0 ended it: with no score and no cause."""
    *events, last = journal.splitlines()
    ending = json.loads(last)
    ending["brief"] = {name: ending["brief"][name] for name in _OLDER_FIELDS}
    return "\n".join([*events, json.dumps(ending), ""])


def fill(runs, journal):
    shutil.rmtree(runs)
    for number in range(COUNT):
        (runs / f"{number:08x}").mkdir(parents=True)
        (runs / f"{number:08x}" / "journal.jsonl").write_text(journal)


def against_tail(machine, what, *flags):
    peer = ["sh", "-c", "tail -qn1 records/runs/*/journal.jsonl"]
    pairs = [(machine.seconds(peer), machine.seconds([*TAORUN, "runs", *flags])) for _ in range(7)]
    assert len((machine.folder / "out").read_text().splitlines()) == COUNT + 1
    peer, ours = map(median, zip(*pairs, strict=True))
    report(f"{what}, against tail", ours, peer, "s")
    return ours


def main():
    with bench() as machine:
        machine.seconds([*TAORUN, "demo"])
        runs = machine.folder / "records" / "runs"
        journal = next(runs.glob("*/journal.jsonl")).read_text()
        fill(runs, journal)
        listing = against_tail(machine, "listing 5,000 runs")
        against_tail(machine, "the same as CSV", "--csv")
        status = median(machine.seconds([*TAORUN, "status"]) for _ in range(5))
        report("status beside them, against listing them", status, listing, "s")
        fill(runs, with_older_brief(journal))
        report("listing 5,000 older runs for the first time", machine.seconds([*TAORUN, "runs"]), unit="s")
        against_tail(machine, "and after that")


if __name__ == "__main__":
    main()
