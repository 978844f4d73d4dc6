"""How far training has come."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from taorun.diagnose.frames import Frame, read_frames
from taorun.diagnose.lines import line_around
from taorun.diagnose.patterns import compile_one
from taorun.diagnose.values import Phase, Progress

# Other ranks may print this many steps after one has failed; more, and training did go on.
STRAGGLING_STEPS = 5

_MAX_EPOCH_LOSSES = 2000
_READ_WHOLE = 32 * 1024
_READ_TAIL = 256
_STRETCH = 64 * 1024


@dataclass
class Tracker:
    epoch: int | None = None
    epochs: int | None = None
    step: int | None = None
    loss: float | None = None
    phase: Phase = "startup"
    steps: int = 0  # training steps seen with a finite loss
    other_advances: int = 0
    last_epoch_done: bool = False
    epoch_losses: dict[int, float] = field(default_factory=dict)
    finite_steps: dict[int, int] = field(default_factory=dict)  # by epoch, the last with a finite loss
    restored_epoch: int | None = None
    steps_per_epoch: int | None = None
    positions: dict[str, tuple[int | None, int | None]] = field(default_factory=dict)  # the last, by format

    def copy(self) -> "Tracker":
        return replace(
            self,
            epoch_losses=dict(self.epoch_losses),
            finite_steps=dict(self.finite_steps),
            positions=dict(self.positions),
        )

    @property
    def progress(self) -> Progress:
        return Progress(self.epoch, self.epochs, self.step, self.loss, self.steps + self.other_advances)

    def skim(self, text: bytes, start: int, end: int, *, alarmed: bool) -> None:
        """Follows the lines of text[start:end]: all of a short text, the telling ones of a flood."""
        # After an alarm, enough frames to tell that training went on, at two frames a step.
        frames = 2 * STRAGGLING_STEPS + 4 if alarmed else 3
        for line in _telling_lines(text, start, end, frames):
            self.read(line)

    def read(self, line: bytes) -> bool:
        """Follows one line. True if it shows a training loss that is NaN or infinite."""
        is_not_finite = False
        for frame in read_frames(line) if line else ():
            is_not_finite |= self._follow(frame)
        return is_not_finite

    def _follow(self, frame: Frame) -> bool:
        if frame.format == "lightning" and frame.step == 0:
            frame = frame._replace(loss=None)  # the last epoch's, or a NaN that stands for "none yet"
        match frame.format:
            case "validation" | "bar":
                self._follow_bar(frame)
                return False
            case "saving":  # detectnet_v2 tells the step at an epoch's end in no other way
                self.step = frame.step
            case "epoch length":
                self.steps_per_epoch = frame.steps
            case "restoring":
                self.restored_epoch = frame.epoch
            case "loss":
                if frame.loss is not None and not math.isfinite(frame.loss):
                    self._record(frame.loss, self.epoch)
            case _:
                self._follow_training(frame)
        return frame.loss is not None and not math.isfinite(frame.loss)

    def _follow_bar(self, frame: Frame) -> None:
        if self._moved(frame) and frame.step:
            self.other_advances += 1
        # A bar without a name is validation if training has begun, and otherwise a download or a scan.
        if frame.format == "validation" or self.steps:
            finished = frame.step == frame.steps
            self.phase = "validation" if not finished else "training" if self.steps else "startup"

    def _follow_training(self, frame: Frame) -> None:
        self.epochs = frame.epochs or self.epochs
        if frame.epoch is not None:
            self.epoch = min(frame.epoch, frame.epochs or frame.epoch)
        elif self.epoch is None and frame.step:  # resumed in mid-epoch, Lightning's bar names none
            self.epoch = self.restored_epoch
        if frame.step is not None:
            self.step = frame.step
        if frame.loss is not None:
            self._record(frame.loss, self._epoch_of_loss(frame))
        if not self._moved(frame):
            return
        self.phase = "training"
        if frame.format == "epoch header":
            return
        past_the_last = (frame.epoch or 0) > (frame.epochs or math.inf)
        at_the_last = self.epochs is not None and self.epoch == self.epochs
        self.last_epoch_done = past_the_last or (at_the_last and frame.step == (frame.steps or -1))
        # A narrow terminal cuts the loss off the bar; the last one seen then stands in.
        if (frame.step or frame.loss is not None) and math.isfinite(self.loss or 0.0):
            self.steps += 1

    def _epoch_of_loss(self, frame: Frame) -> int | None:
        """detectnet_v2 and unet count finished epochs, so an epoch's last loss comes with the next one."""
        if frame.format == "epoch summary" and frame.epoch:
            return frame.epoch - 1
        if frame.format == "unet" and frame.step and self.steps_per_epoch:
            return math.ceil(frame.step / self.steps_per_epoch)
        return self.epoch

    def _moved(self, frame: Frame) -> bool:
        position = (self.epoch, frame.step)
        moved = self.positions.get(frame.format) != position
        self.positions[frame.format] = position
        return moved

    def _record(self, loss: float, epoch: int | None) -> None:
        self.loss = loss
        if epoch:
            self.epoch_losses[epoch] = loss
        if self.step is not None and math.isfinite(loss):
            self.finite_steps[epoch or 1] = self.step
        for table in (self.epoch_losses, self.finite_steps):
            if len(table) > _MAX_EPOCH_LOSSES:
                del table[next(iter(table))]


def _telling_lines(text: bytes, start: int, end: int, frames: int) -> Iterable[bytes]:
    if len(text) <= _READ_WHOLE or end - start <= _READ_TAIL:
        return text[start:end].split(b"\n")
    lines = {}
    for find in (_last_loss, _last_epoch):
        before = end
        for _ in range(frames):
            if (found := find(text, start, before)) < 0:
                break
            before, after = line_around(text, found)
            lines[before] = text[before:after]
    tail, _ = line_around(text, end - _READ_TAIL)
    return [lines[at] for at in sorted(lines) if at < tail] + text[tail:end].split(b"\n")


def _last_loss(text: bytes, start: int, end: int) -> int:
    return text.rfind(b"oss", start, end)


def _last_epoch(text: bytes, start: int, end: int) -> int:
    """Keras names the epoch only above its bars. They hold no p, so RE2 skips them faster than `rfind`."""
    for high in range(end, start, -_STRETCH):
        low = max(start, high - _STRETCH - len(b"Epoch "))
        if compile_one("poch ").search(text, low, high) and (found := text.rfind(b"Epoch ", low, high)) >= 0:
            return found
    return -1
