"""`taorun explain` on 1 GB against `grep -F -f` with the signatures' literals."""

import re
from statistics import median

from taorun.diagnose import Catalogue
from tests.benchmarks.bench import TAORUN, bench, report, training_output


def literals():
    """The longest run of plain text in each signature."""
    patterns = (
        re.sub(r"\\\w|\(\?P?<?\w*[>:]|\[[^]]*\]", "|", each.pattern) for each in Catalogue().signatures
    )
    longest = (max(re.findall(r"[\w ]+", pattern), key=len, default="").strip() for pattern in patterns)
    return sorted({each for each in longest if len(each) >= 8})


def main():
    with bench() as machine:
        (machine.folder / "literals").write_text("\n".join(literals()))
        machine.env["LC_ALL"] = "C"
        for megabytes in (100, 1000):
            machine.fill(training_output(), megabytes)
            grep = ["grep", "-c", "-F", "-f", "literals", "data"]
            explain = [*TAORUN, "explain", "data"]
            rounds = [(machine.seconds(grep, statuses=(0, 1)), machine.seconds(explain)) for _ in range(5)]
            peer, ours = (megabytes / median(times) for times in zip(*rounds, strict=True))
            report(f"explain, {megabytes} MB, against grep -F -f", ours, peer, "MB/s")
            report("  peak memory", machine.peak_mb(), unit="MB")


if __name__ == "__main__":
    main()
