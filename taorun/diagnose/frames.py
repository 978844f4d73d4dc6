"""One line of progress, in each framework's format, as numbers."""

import re
from typing import NamedTuple

from taorun.lazy import lazy_pattern


class Frame(NamedTuple):
    format: str
    epoch: int | None  # counted from 1
    epochs: int | None
    step: int | None
    steps: int | None  # in this epoch, or in this validation
    loss: float | None


_N = r"\d{1,12}"
_FRACTIONAL_EPOCH = rf"(?P<done>{_N})(?:\.\d{{1,30}}(?P<tiny>e-)?)?"
_OF = rf"\[ {{0,9}}(?P<step>{_N})/(?P<steps>{_N})\]"
_BAR = rf"(?: {{0,3}}\d{{1,3}}%)?(?: ?\|[^|]{{0,400}}\|)? {{0,9}}(?P<step>{_N})/(?:(?P<steps>{_N})|\?)"

# A group named `done` counts epochs from 0. The first format to match wins, and each is tried only on
# lines that hold its word. Every repeat is bounded, so no line can make these slow.
_FORMATS = (
    ("keras", b"/", rf"^ {{0,9}}(?P<step>{_N})/(?P<steps>{_N}) (?:\[[=>.\xe2]|\xe2\x94|- {_N}s)"),
    ("lightning", b"Epoch ", rf"Epoch (?P<done>{_N}): {_BAR}"),
    ("estimator", b"epoch = ", rf"epoch = {_FRACTIONAL_EPOCH}.{{0,200}}step = (?P<step>{_N})"),
    ("unet", b"Cur-Step", rf"Epoch: (?P<done>{_N})[.\d]{{0,20}}/(?P<epochs>{_N}):, Cur-Step: (?P<step>{_N})"),
    ("global step", b"Global step", rf"Global step (?P<step>{_N}) \(epoch (?P<epoch>{_N})/(?P<epochs>{_N})"),
    ("epoch summary", b": loss", rf"Epoch (?P<done>{_N})/(?P<epochs>{_N}): loss"),
    ("epoch header", b"Epoch ", rf"Epoch (?P<epoch>{_N})/(?P<epochs>{_N})\s{{0,9}}$"),
    ("saving", b"for step-", rf"Saving checkpoints for step-(?P<step>{_N})"),
    ("epoch length", b"per epoch", rf"Steps per epoch taken: (?P<steps>{_N})"),
    ("restoring", b"Restoring states", rf"model_epoch[_=](?P<done>{_N})_step_"),
    ("validation", b"ion", rf"(?:Validation(?: DataLoader \d)?|Producing predictions|Evaluation): {_BAR}"),
    ("validation", b"ing", rf"(?:Sanity Check|Test|Validat|Evaluat|Predict)ing(?: DataLoader \d)?: {_BAR}"),
    ("validation", b"s/step", rf"evaluation.{{0,9}}: step (?P<step>{_N}) / (?P<steps>{_N})"),
    ("validation", b"on batch", rf"Running inference on batch (?P<step>{_N})/(?P<steps>{_N})"),
    ("validation", b"(val)", rf"\(val\) {{1,9}}(?:\[{_N}\])?{_OF}"),
    ("lightning", b"Training: ", rf"Training: {_BAR}"),
    ("mmcv", b"Epoch", rf"Epoch(?:\(train\))? {{1,9}}\[(?P<epoch>{_N})\]{_OF}"),
    ("mmcv", b"Iter", rf"Iter(?:\(train\))? {{1,9}}\[ {{0,9}}(?P<step>{_N})/{_N}\]"),
    ("counter", b"oss", rf"(?i)\b(?:step|iter|iteration|batch|total_it)[ :=\[]{{1,3}}(?P<step>{_N})"),
    ("counter", b"oss", rf"\| (?P<step>{_N})/{_N} \["),
    ("bar", b"%|", rf"%\|[^|]{{0,400}}\| (?P<step>{_N})/(?P<steps>{_N}) \["),
)  # fmt: skip
_COMPILED = [(name, word, lazy_pattern(pattern.encode())) for name, word, pattern in _FORMATS]

_LOSS = re.compile(
    rb"[Ll]oss(?:_step|\(\w{1,40}\))?['\"]? {0,3}[:=] {0,3}"
    rb"(?P<value>[-+]?(?:\d{1,40}(?:\.\d{0,40})?(?:e[-+]?\d{1,3})?|(?i:nan|inf)(?![a-z])))"
)
# What comes before "loss" where it is a part of the loss, or not the training loss at all.
_OTHER_LOSS = re.compile(rb"(?i)(?:(?<!train)(?<!total)[_/]|[a-z]|(?:val|validation|evaluation|test|best) )$")
_MAX_FRAME = 1000
_GLUED_HEADER = lazy_pattern(rf"[^ ](Epoch {_N}/{_N}\s{{0,9}})$".encode())


def read_frames(line: bytes) -> list[Frame]:
    """Two where TAO has dropped the newline between an epoch's last bar and the next epoch's header."""
    line = line[:_MAX_FRAME].strip(b"\b")
    header = _GLUED_HEADER.search(line) if b"Epoch " in line else None
    parts = (line[: header.start(1)], header[1]) if header else (line,)
    return [frame for part in parts if (frame := _read_frame(part))]


def _read_frame(line: bytes) -> Frame | None:
    loss = _training_loss(line)
    for name, word, pattern in _COMPILED:
        if word in line and (match := pattern.search(line)):
            if name == "counter" and loss is None:
                continue
            found = {group: value for group, value in match.groupdict().items() if value}
            step, steps, epoch, epochs, done = (
                int(found[group]) if group in found else None
                for group in ("step", "steps", "epoch", "epochs", "done")
            )
            if done is not None:
                epoch = 1 if "tiny" in found else done + 1
            # Keras draws the same bar, without a loss, when it predicts.
            return Frame(
                "bar" if name == "keras" and loss is None else name, epoch, epochs, step, steps, loss
            )
    return None if loss is None else Frame("loss", None, None, None, None, loss)


def _training_loss(line: bytes) -> float | None:
    for match in _LOSS.finditer(line):
        if not _OTHER_LOSS.search(line, max(match.start() - 11, 0), match.start()):
            return float(match["value"])
    return None
