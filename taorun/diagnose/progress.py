"""Training progress: each framework's progress lines, and the tracker that follows them."""

import math
import re
from dataclasses import dataclass, field, replace

from taorun.diagnose.values import Phase, Progress

# Other ranks may print this many steps after one has failed; more, and training did go on.
STRAGGLING_STEPS = 5

_MAX_EPOCHS_KEPT = 2000
_MAX_LINE = 1000
_SKIMMED_TAIL = 256  # bytes

_N = r"\d{1,12}"
_FRACTIONAL_EPOCH = rf"(?P<done>{_N})(?:\.\d{{1,30}}(?P<tiny>e-)?)?"
_OF = rf"\[ {{0,9}}(?P<step>{_N})/(?P<steps>{_N})\]"
_BAR = rf"(?: {{0,3}}\d{{1,3}}%)?(?: ?\|[^|]{{0,400}}\|)? {{0,9}}(?P<step>{_N})/(?:(?P<steps>{_N})|\?)"

# Each format is a name, a word and a pattern, which is tried only on lines that hold the word. The first
# to match wins. `done` counts epochs from 0, and `tiny` marks one like 5e-05.
# Every repeat is bounded, so no line can make these slow.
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
_COMPILED_FORMATS = [(name, word, re.compile(pattern.encode())) for name, word, pattern in _FORMATS]

_LOSS = re.compile(
    rb"[Ll]oss(?:_step|\(\w{1,40}\))?['\"]? {0,3}[:=] {0,3}"
    rb"(?P<value>[-+]?(?:\d{1,40}(?:\.\d{0,40})?(?:e[-+]?\d{1,3})?|(?i:nan|inf)(?![a-z])))"
)
# What comes before "loss" where it is a part of the loss, or not the training loss at all.
_OTHER_LOSS = re.compile(rb"(?i)(?:(?<!train)(?<!total)[_/]|[a-z]|(?:val|validation|evaluation|test|best) )$")
_GLUED_HEADER = re.compile(rf"[^ ](Epoch {_N}/{_N}\s{{0,9}})$".encode())
# A progress bar ends no line, so the next message is glued to it. Keras prints four decimals.
_LEADING_BAR = re.compile(
    rb"[\b ]{0,400}\d{1,12}/\d{1,12} \[[=>.]{1,40}\]"
    rb"(?: - ETA: (?:[\d:]{1,12}:\d\d|\d{1,2}s)| - \d{1,9}s \d{1,9}\w?s/step)?"
    rb"(?: - \w{1,40}: (?:-?\d{1,20}\.\d{4}(?:e[-+]\d\d)?|-?nan|-?inf)){0,20}"
    rb"|[^|]{0,80}\|[^|]{0,400}\| {1,9}\d{1,12}/(?:\d{1,12}|\?) \[\d[^]]{0,400}\]"
)


@dataclass(frozen=True)
class _ProgressLine:
    """The numbers in one line of progress."""

    format: str  # a name from _FORMATS, or "loss" for a loss alone
    epoch: int | None = None  # counted from 1
    epochs: int | None = None
    step: int | None = None
    steps: int | None = None  # in this epoch, or in this validation
    loss: float | None = None


@dataclass
class ProgressTracker:
    """The epoch, step and loss that the lines so far have shown."""

    epoch: int | None = None
    epochs: int | None = None
    step: int | None = None
    loss: float | None = None
    phase: Phase = "startup"
    steps: int = 0  # training steps seen with a finite loss
    other_advances: int = 0  # steps of validation and other bars
    last_epoch_done: bool = False
    first_epoch: int | None = None
    is_partway: bool = False
    epoch_losses: dict[int, float] = field(default_factory=dict)
    finite_steps: dict[int, int] = field(default_factory=dict)  # by epoch, the last with a finite loss
    restored_epoch: int | None = None
    steps_per_epoch: int | None = None
    positions: dict[str, tuple[int | None, int | None]] = field(default_factory=dict)  # the last, by format

    def copy(self) -> "ProgressTracker":
        return replace(
            self,
            epoch_losses=dict(self.epoch_losses),
            finite_steps=dict(self.finite_steps),
            positions=dict(self.positions),
        )

    @property
    def progress(self) -> Progress:
        advances = self.steps + self.other_advances
        return Progress(
            self.epoch,
            self.epochs,
            self.step,
            self.loss,
            advances,
            self.first_epoch,
            self.is_partway,
            self.phase,
            self.steps_per_epoch,
        )

    def read(self, line: bytes) -> bool:
        """Follow one line, and return whether it shows a training loss that is NaN or infinite."""
        is_not_finite = False
        for part in _split_glued_header(line[:_MAX_LINE].strip(b"\b")):
            if parsed := _parse(part):
                is_not_finite |= self._follow(parsed)
        return is_not_finite

    def skim(self, text: bytes, *, after_finding: bool) -> None:
        """Follow a burst of lines by its end, and by its last few lines with a loss or an epoch."""
        # After a finding, enough lines to tell that training went on, at two lines a step.
        count = 2 * STRAGGLING_STEPS + 4 if after_finding else 3
        tail = _line_start(text, max(len(text) - _SKIMMED_TAIL, 0))
        # Keras names the epoch only above its bars.
        starts = {*_last_lines_with(b"oss", text, count), *_last_lines_with(b"Epoch ", text, count)}
        for start in sorted(starts):
            if start < tail:
                self.read(text[start : text.index(b"\n", start)])
        for line in filter(None, text[tail:].splitlines()):
            self.read(line)

    def _follow(self, line: _ProgressLine) -> bool:
        if line.format == "lightning" and line.step == 0:
            line = replace(line, loss=None)  # the last epoch's, or a NaN that stands for "none yet"
        match line.format:
            case "validation" | "bar":
                self._follow_bar(line)
                return False
            case "saving":  # detectnet_v2 tells the step at an epoch's end in no other way
                self.step = line.step
            case "epoch length":
                self.steps_per_epoch = line.steps
            case "restoring":
                self.restored_epoch = line.epoch
            case "loss":
                # Before training, it is more likely a best-so-far that has no value yet.
                if line.loss is not None and not math.isfinite(line.loss) and self.phase != "startup":
                    self._record_loss(line.loss, self.epoch)
            case _:
                self._follow_training(line)
        return line.loss is not None and not math.isfinite(line.loss)

    def _follow_bar(self, line: _ProgressLine) -> None:
        if self._update_position(line) and line.step:
            self.other_advances += 1
        # A bar without a name is validation if training has begun, and otherwise a download or a scan.
        if line.format == "validation" or self.steps:
            finished = line.step == line.steps
            self.phase = "validation" if not finished else "training" if self.steps else "startup"

    def _follow_training(self, line: _ProgressLine) -> None:
        self.epochs = line.epochs or self.epochs
        self.steps_per_epoch = line.steps or self.steps_per_epoch
        if line.epoch is not None:
            self.epoch = min(line.epoch, line.epochs or line.epoch)
        elif self.epoch is None and line.step:  # resumed in mid-epoch, Lightning's bar names none
            self.epoch = self.restored_epoch
        if line.step is not None:
            self.step = line.step
        if line.loss is not None:
            self._record_loss(line.loss, self._epoch_of_loss(line))
        if not self._update_position(line):
            return
        self.phase = "training"
        has_steps_left = line.step is not None and line.step < (line.steps or 0)
        self.is_partway = has_steps_left or (self.epoch or math.inf) < (self.epochs or 0)
        if line.format == "epoch header":
            return
        past_the_last = (line.epoch or 0) > (line.epochs or math.inf)
        at_the_last = self.epochs is not None and self.epoch == self.epochs
        self.last_epoch_done = past_the_last or (at_the_last and line.step == (line.steps or -1))
        # A narrow terminal cuts the loss off the bar; the last one seen then stands in.
        if (line.step or line.loss is not None) and math.isfinite(self.loss or 0.0):
            self.steps += 1
            self.first_epoch = self.first_epoch or self.epoch

    def _epoch_of_loss(self, line: _ProgressLine) -> int | None:
        # detectnet_v2 and unet count finished epochs, so an epoch's last loss comes with the next one.
        if line.format == "epoch summary" and line.epoch:
            return line.epoch - 1
        if line.format == "unet" and line.step and self.steps_per_epoch:
            return math.ceil(line.step / self.steps_per_epoch)
        return self.epoch

    def _update_position(self, line: _ProgressLine) -> bool:
        """Remember the line's epoch and step, and return whether they are new."""
        position = (self.epoch, line.step)
        moved = self.positions.get(line.format) != position
        self.positions[line.format] = position
        return moved

    def _record_loss(self, loss: float, epoch: int | None) -> None:
        self.loss = loss
        if epoch:
            self.epoch_losses[epoch] = loss
        if self.step is not None and math.isfinite(loss):
            self.finite_steps[epoch or 1] = self.step
        for table in (self.epoch_losses, self.finite_steps):
            if len(table) > _MAX_EPOCHS_KEPT:
                del table[next(iter(table))]


def _line_start(text: bytes, position: int) -> int:
    return text.rfind(b"\n", 0, position) + 1


def _last_lines_with(word: bytes, text: bytes, count: int) -> list[int]:
    """Where the last `count` lines that hold the word start."""
    starts: list[int] = []
    end = len(text)
    while len(starts) < count and (found := text.rfind(word, 0, end)) >= 0:
        end = _line_start(text, found)
        starts.append(end)
    return starts


def _split_glued_header(line: bytes) -> list[bytes]:
    """The line, in two where TAO dropped the newline between an epoch's last bar and the next header."""
    header = _GLUED_HEADER.search(line)
    return [line[: header.start(1)], header[1]] if header else [line]


def _parse(line: bytes) -> _ProgressLine | None:
    loss = _training_loss(line)
    for name, word, pattern in _COMPILED_FORMATS:
        if name == "counter" and loss is None:  # without a loss, it may count anything
            continue
        if word in line and (match := pattern.search(line)):
            groups = match.groupdict()
            numbers = {group: int(value) for group, value in groups.items() if value and group != "tiny"}
            if (done := numbers.pop("done", None)) is not None:
                numbers["epoch"] = 1 if groups.get("tiny") else done + 1
            is_prediction = name == "keras" and loss is None  # Keras draws the same bar for those
            return _ProgressLine("bar" if is_prediction else name, loss=loss, **numbers)
    return None if loss is None else _ProgressLine("loss", loss=loss)


def _training_loss(line: bytes) -> float | None:
    for match in _LOSS.finditer(line):
        if not _OTHER_LOSS.search(line, max(match.start() - 11, 0), match.start()):
            return float(match["value"])
    return None


def without_bar(line: bytes) -> bytes:
    """The message that follows a progress bar on its line. A bar alone stays as it is."""
    bar = _LEADING_BAR.match(line)
    return line[bar.end() :] if bar and line[bar.end() :].strip(b"\b\t ") else line
