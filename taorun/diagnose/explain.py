"""Diagnoses a saved log."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

from taorun.diagnose.catalogue import Catalogue
from taorun.diagnose.logfile import plain_spaces, read_text, unwrap
from taorun.diagnose.notebook import Cell, is_notebook, read_cells
from taorun.diagnose.scanner import Scanner
from taorun.diagnose.values import Diagnosis, Evidence


def explain_stream(stream: BinaryIO, catalogue: Catalogue) -> Diagnosis:
    """Reads the stream once, to its end. Raises LogError where it is no log."""
    head, chunks = read_text(stream)
    if is_notebook(head):
        return _explain_notebook(read_cells(chunks), catalogue)
    return _explain(unwrap(head, chunks), catalogue)


def _explain(chunks: Iterable[bytes], catalogue: Catalogue) -> Diagnosis:
    scanner = Scanner(catalogue)
    scanner.feed_all(plain_spaces(chunks))
    return scanner.diagnose()


def _explain_notebook(cells: Sequence[Cell], catalogue: Catalogue) -> Diagnosis:
    """Each cell is a job of its own. The first to fail counts: later ones fail for want of its result."""
    only_tao = any(cell.runs_tao for cell in cells)
    diagnoses = []
    lines_before = 0
    for cell in cells:
        if cell.runs_tao or not only_tao:
            found = _explain([cell.output], catalogue)
            evidence = tuple(Evidence(each.line + lines_before, each.text) for each in found.evidence)
            diagnoses.append(
                found._replace(evidence=evidence, details={**found.details, "cell": str(cell.number)})
            )
        lines_before += cell.output.count(b"\n")
    failed = [each for each in diagnoses if each.outcome == "failed"]
    trained = [each for each in diagnoses if each.phase != "startup" or each.outcome == "succeeded"]
    return failed[0] if failed else (trained or diagnoses)[-1]
