"""The outputs saved in a Jupyter notebook."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from taorun.diagnose.logfile import LogError

MAX_NOTEBOOK_MB = 100  # JSON is parsed whole, unlike a log

_START = re.compile(rb'\s*\{\s*"(?:cells|nbformat\w*|metadata)"\s*:\s*[\[{\d]')
_RUNS_TAO = re.compile(r"(?m)^[^#\n]{0,200}(?:(?<![\w/.-])(?:tao|taorun|tlt|tlt-\w+) +\w|\btrain +[-\\])")


class Cell(NamedTuple):
    number: int  # from 1, counting every cell
    runs_tao: bool
    output: bytes


def is_notebook(head: bytes) -> bool:
    return _START.match(head) is not None


def read_cells(chunks: Iterable[bytes]) -> list[Cell]:
    """The cells that have output."""
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > MAX_NOTEBOOK_MB * 1024 * 1024:
            raise LogError(
                f"the notebook is over {MAX_NOTEBOOK_MB} MB; save the cell's output as a text file"
            )
    try:
        cells = json.loads(data.decode(errors="replace"), strict=False)["cells"]
        found = [_cell(number, cell) for number, cell in enumerate(cells, 1)]
    except ValueError as error:
        raise LogError(f"the notebook is not valid JSON ({error}); save it again") from None
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise LogError("the notebook is not in Jupyter's format 4; save it again") from None
    if not (found := [cell for cell in found if cell.output]):
        raise LogError("the notebook has no saved output; run it, then save it")
    return found


def _cell(number: int, cell: Any) -> Cell:
    output = "".join(map(_text, cell.get("outputs", ())))
    if output and not output.endswith("\n"):
        output += "\n"
    return Cell(
        number, bool(_RUNS_TAO.search("".join(cell.get("source", "")))), output.encode(errors="replace")
    )


def _text(output: Any) -> str:
    if "text" in output:
        return "".join(output["text"])  # a string, or a list of them
    if "traceback" in output:
        lines = output["traceback"] or [f"{output.get('ename')}: {output.get('evalue')}"]
        return "\n".join(lines) + "\n"
    shown = "".join(output.get("data", {}).get("text/plain", ""))
    return shown and shown + "\n"
