import gzip
import io
import json
import random
import tracemalloc

import pytest

from taorun.diagnose import Evidence, LogError, explain_stream
from tests.diagnose.helpers import CATALOGUE, OOM, steps

# Both the progress and the message need the start of their lines.
LINES = ["RuntimeError: CUDA out of memory", *(f"{n}/9 [=>..] - loss: 1.5" for n in range(1, 9)), "Killed"]
LOG = "".join(line + "\n" for line in LINES)


class Pipe:
    """Can't seek, and gives a few bytes at a time."""

    def __init__(self, data):
        self._data = io.BytesIO(data)

    def read(self, size):
        return self._data.read(min(size, 7))


def explain(data):
    return explain_stream(Pipe(data), CATALOGUE)


def prefixed(prefix):
    return "".join(f"{prefix}{line}\n" for line in LINES).encode()


def ipynb(*cells):
    cells = [{"cell_type": "code", "source": [source], "outputs": outputs} for source, outputs in cells]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1).encode()


def stream(text):
    return [{"output_type": "stream", "text": text.splitlines(keepends=True)}]


FORMS = {
    "plain": LOG.encode(),
    "CRLF": LOG.replace("\n", "\r\n").encode(),
    **{name: LOG.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "no-break spaces": LOG.replace(" ", "\xa0").encode(),
    "big-endian UTF-16": ("\ufeff" + LOG).encode("utf-16-be"),
    "big-endian UTF-32": ("\ufeff" + LOG).encode("utf-32-be"),
    "Latin-1": b"gr\xf6\xdfe " + LOG.encode(),
    "emptied by logrotate": bytes(300_000) + LOG.encode(),
    "gzip": gzip.compress(LOG.encode()),
    "gzip, joined and padded": gzip.compress(LOG[:50].encode()) + gzip.compress(LOG[50:].encode()) + bytes(9),
    "gzip, cut short": gzip.compress(LOG.encode())[:-8],
    "gzip of UTF-16": gzip.compress(LOG.encode("utf-16")),
    "docker logs -t": prefixed("2024-05-01T10:00:00.123456789Z "),
    "docker compose": prefixed("train-1  | "),
    "kubelet": prefixed("2024-05-01T10:00:00.1+02:00 stderr F "),
    "kubectl": prefixed("[pod/train/tao] 2024-05-01T10:00:00Z "),
    "json-file": "".join(
        json.dumps({"log": line + "\n", "stream": "stdout"}) + "\n" for line in LINES
    ).encode(),
    "notebook": ipynb(("!tao ssd train", stream(LOG))),
}


@pytest.mark.parametrize("data", FORMS.values(), ids=FORMS)
def test_every_form_reads_alike(data):
    diagnosis = explain(data)
    assert (diagnosis.kind, diagnosis.evidence) == ("host_oom", (Evidence(10, "Killed"),))


def test_an_empty_log_just_ends():
    assert explain(b"").outcome == "unknown"


@pytest.mark.parametrize("cut", [0, 8], ids=["whole", "cut short"])
def test_a_big_packed_log_is_read_to_its_last_line_in_flat_memory(cut):
    text = "".join(f"Loaded image {n}\r\n" for n in range(10_000)) * 50 + OOM
    packed = gzip.compress(text.encode("utf-16"), compresslevel=1)
    log = io.BytesIO(packed[: len(packed) - cut])
    tracemalloc.start()
    diagnosis = explain_stream(log, CATALOGUE)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert diagnosis.evidence == (Evidence(500_001, OOM.strip()),)
    assert peak < 4_000_000


def test_a_notebook_is_judged_by_its_first_failed_tao_cell():
    error = [{"output_type": "error", "traceback": ["\x1b[0;31mFileNotFoundError\x1b[0m: /a"]}]
    diagnosis = explain(
        ipynb(("open('/tao/a')", error), ("!tao ssd train", stream(OOM)), ("!tao ssd export", error))
    )
    assert (diagnosis.kind, diagnosis.details["cell"], diagnosis.evidence[0].line) == ("gpu_oom", "2", 2)


def test_a_notebook_that_trained_succeeded():
    trained = stream(steps(1, 3) + "Training finished successfully.")
    assert explain(ipynb(("!tao ssd train", trained), ("!tao info", stream("4.0.1")))).outcome == "succeeded"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\x1f\x8b" + b"junk" * 9, "damaged gzip"),
        (gzip.compress(random.Random(1).randbytes(50_000))[:-8] + b"bad sum!", "damaged gzip"),
        (b"PK\x03\x04", "zip archive"),
        (b'{"cells": [', "not valid JSON"),
        (b'{"cells": [3]}', "format 4"),
        (ipynb(("!tao ssd train", [])), "no saved output"),
    ],
    ids=["gzip header", "gzip checksum", "zip", "cut notebook", "odd notebook", "unrun notebook"],
)
def test_what_is_no_log_is_refused(data, reason):
    with pytest.raises(LogError, match=reason):
        explain(data)


def test_a_notebook_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("taorun.diagnose.explain.MAX_NOTEBOOK_MB", 0)
    with pytest.raises(LogError, match="over 0 MB"):
        explain(FORMS["notebook"])


def test_a_long_log_is_read_whole_and_in_order():
    survived = "".join(f"Epoch {epoch}/99\n{OOM}{steps(1, 9000)}" for epoch in range(1, 13))
    diagnosis = explain_stream(io.BytesIO(f"{survived}{OOM}".encode()), CATALOGUE)
    assert (diagnosis.kind, diagnosis.evidence) == ("gpu_oom", (Evidence(37, OOM.strip()),))
    assert explain_stream(io.BytesIO(survived.encode()), CATALOGUE).outcome == "unknown"
