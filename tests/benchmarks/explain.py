"""`taorun explain` on 1 GB against `grep -F -f` with the signatures' literals."""

import re
import timeit
from statistics import median

from taorun.diagnose import load_catalogue
from tests.benchmarks.bench import TAORUN, bench, report, training_output


def literals():
    """The longest run of plain text in each signature."""
    patterns = (
        re.sub(r"\\\w|\(\?P?<?\w*[>:]|\[[^]]*\]", "|", each.pattern) for each in load_catalogue().signatures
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
            pairs = [
                (machine.seconds([*TAORUN, "explain", "data"]), machine.seconds(grep, statuses=(0, 1)))
                for _ in range(3)
            ]
            ours, peer = (megabytes / median(times) for times in zip(*pairs, strict=True))
            report(f"explain, {megabytes} MB, against grep -F -f", ours, peer, "MB/s")
            report("  peak memory", machine.peak_mb(), unit="MB")
        seconds = median(timeit.repeat(lambda: read_and_search(machine.folder / "data"), number=1, repeat=3))
        report("  reading and one RE2 pass, alone", megabytes / seconds, peer, "MB/s")


def read_and_search(path):
    trigger = load_catalogue().trigger
    with path.open("rb") as file:
        while block := file.read(256 << 10):
            trigger.search(block)


if __name__ == "__main__":
    main()
