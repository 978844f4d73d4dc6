"""How much longer a run takes with a large spec than with a tiny one."""

from itertools import count, islice
from statistics import median

from tests.benchmarks.bench import SUPERVISED, bench, report

ROUNDS = 3
# A head, a part that is repeated with a rising number, and a tail.
SPECS = {
    "classes.txt": ("", 'target_class_mapping { key: "class%d" value: "car" }\n', ""),
    "keys.yaml": ("", "key%d: 1\n", ""),
    "dense.txt": ("", "a:1\n", ""),
    "joined-strings.txt": ("a: ", '"x" ', ""),
    "blank-lines.txt": ("", " \n", "a: 1"),
    "list.yaml": ("a: [", "1, ", "1]"),
    "backslashes.yaml": ("a: '", "\\", "${'"),
    "colons.yaml": ("a: 1", ":1", ""),
    "list.json": ('{"a": [', "1, ", "1]}"),
}


def main():
    with bench() as machine:
        machine.set_job("exit 0")
        for name, shape in SPECS.items():
            (machine.folder / f"tiny-{name}").write_text(spec_of(*shape, 100))
            for kilobytes in (20, 200, 1000):  # the last is past the limit, and runs as typed
                (machine.folder / name).write_text(spec_of(*shape, kilobytes * 1000))
                pairs = [
                    [machine.seconds([*SUPERVISED, "-e", spec]) for spec in (name, f"tiny-{name}")]
                    for _ in range(ROUNDS)
                ]
                ours, peer = map(median, zip(*pairs, strict=True))
                report(f"{name}, {kilobytes} kB against 100 bytes", ours, peer, "s")


def spec_of(head, part, tail, size):
    parts = (part.replace("%d", f"{number:05}") for number in count())
    fitting = (size - len(head + tail)) // len(part.replace("%d", "00000"))
    return head + "".join(islice(parts, fitting)) + tail


if __name__ == "__main__":
    main()
