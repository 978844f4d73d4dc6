"""What has been learned from the lines so far."""

import re
from dataclasses import dataclass, field, replace

from taorun.diagnose.catalogue import Catalogue, Signature
from taorun.diagnose.details import read_details
from taorun.diagnose.lines import MAX_QUOTE, count_lines, line_around, quote, without_bar
from taorun.diagnose.patterns import compile_one, lenient
from taorun.diagnose.progress import STRAGGLING_STEPS, Tracker
from taorun.diagnose.search import Block
from taorun.diagnose.values import FATAL, Evidence, Finding, Role

_RECENT = 8192
_MOST_SCORED = 100
_TRACEBACK_CONTEXT = 4  # lines, which is two frames
_IGNORED_TRACEBACK = 60  # lines at most
_NAN_LOSS = Signature("nan_loss", Role.CAUSE, lenient(r"loss\S*\s*[:=]\s*[-+]?(nan|inf)"))
_SAYS_LITTLE = (Role.VAGUE, Role.BUG, Role.EXCEPTION)


@dataclass
class Reading:
    catalogue: Catalogue
    tracker: Tracker = field(default_factory=Tracker)
    # One for each signature, which bounds them; in the order of their lines.
    findings: dict[tuple[str, Role], Finding] = field(default_factory=dict)
    success: Evidence | None = None  # the job's word that it reached the end
    success_steps: int = 0
    has_trained: bool = False  # a training said so, whatever ran after it
    passed_at: int = 0  # the line of TAO's PASS, which says no more than an exit status of 0
    line: int = 1  # the number of the next line
    recent: bytes = b""  # the last few kilobytes
    scored: tuple[tuple[bytes, int | None], ...] = ()  # lines with a metric, and their epochs
    ignored_until: int = 0  # the line up to which a traceback is one that Python itself ignores

    def copy(self) -> "Reading":
        return replace(self, tracker=self.tracker.copy(), findings=dict(self.findings))

    def read(self, block: Block) -> None:
        """Looks closely at the lines that hit, and skims the rest for progress."""
        lines, text, hits = block
        position = counted = 0
        for hit in hits:
            start, end = line_around(text, hit)
            self._skim(text, position, start)
            self.line += lines.count(b"\n", counted, start)
            self._examine(text, start, end)
            position, counted = end + 1, start
        self._skim(text, position, len(text))
        self.line += count_lines(lines[counted:])
        self.recent = (self.recent + lines[-_RECENT:])[-_RECENT:]

    def steps_since(self, finding: Finding) -> int:
        return self.tracker.steps - finding.steps

    def suspects(self) -> list[Finding]:
        """The findings that at most a few straggling steps have followed."""
        return [each for each in self.findings.values() if self.steps_since(each) <= STRAGGLING_STEPS]

    def said_success(self) -> bool:
        """A success line counts unless another run has trained since."""
        return self.success is not None and self.tracker.steps - self.success_steps <= 1

    def standing(self) -> list[Finding]:
        """The fatal findings that training has not gone on from."""
        # Around a success line, a stray traceback was caught or came from the interpreter's exit.
        roles = (Role.CAUSE, Role.VERDICT) if self.said_success() else FATAL
        return [each for each in self.findings.values() if each.role in roles and not self.steps_since(each)]

    def _skim(self, text: bytes, start: int, end: int) -> None:
        if start < end:
            self.tracker.skim(text, start, end, alarmed=bool(self.suspects()))

    def _examine(self, text: bytes, start: int, end: int) -> None:
        line = text[start:end]
        if self.tracker.read(line):
            self._note(_NAN_LOSS, line)
        signature, markers = self.catalogue.classify(line)
        ignored = self.line <= self.ignored_until
        if markers:
            self._mark(markers, line)
        if signature is None or "ignored" in markers:
            return
        if ignored and signature.role is not Role.VERDICT:
            return
        if signature.role in _SAYS_LITTLE and not signature.from_user and "exception" in markers:
            before = (self.recent[-2048:] if start < 2048 else b"") + text[max(start - 2048, 0) : start]
            frames = [each for each in before.splitlines() if each.strip(b" ^~")][-_TRACEBACK_CONTEXT:]
            signature = self.catalogue.classify_traceback(b" ".join([*frames, line])) or signature
        self._note(signature, line)

    def _mark(self, markers: set[str], line: bytes) -> None:
        if "telemetry" in markers and self.line > self.ignored_until:
            self._retract_traceback()
        if markers & {"ignored", "telemetry"}:
            self.ignored_until = self.line + _IGNORED_TRACEBACK
        elif "exception" in markers:
            self.ignored_until = 0
        if "validation" in markers:
            self.tracker.phase = "validation"
        if "score" in markers:
            self.scored = (*self.scored[-_MOST_SCORED:], (line[-MAX_QUOTE:], self.tracker.epoch))
        if "epochs" in markers and (count := re.search(rb"\d{1,9}", line)):
            self.tracker.epochs = int(count[0]) or None
        if "start" in markers:
            self.success, self.tracker.last_epoch_done = None, False
        if "passed" in markers:
            self.passed_at = self.line
        self.has_trained |= "success" in markers
        if "success" in markers or ("other_success" in markers and not self.tracker.steps):
            self.success, self.success_steps = (
                Evidence(self.line, quote(without_bar(line))),
                self.tracker.steps,
            )

    def _retract_traceback(self) -> None:
        """Only its frames show that a traceback is about the upload of usage statistics."""
        self.findings = {
            key: each
            for key, each in self.findings.items()
            if each.role is not Role.ENDING or self.line - each.line > 2 * _TRACEBACK_CONTEXT
        }

    def _note(self, signature: Signature, line: bytes) -> None:
        key = (signature.pattern, signature.role)
        if (earlier := self.findings.get(key)) and not self.steps_since(earlier):
            return
        pattern, message = compile_one(signature.pattern), without_bar(line)
        if message != line and pattern.search(line) and not pattern.search(message):
            message = line  # the bar itself is the evidence
        match = pattern.search(message) if len(message) > MAX_QUOTE else None
        self.findings.pop(key, None)
        self.findings[key] = Finding(
            signature.kind,
            signature.role,
            self.line,
            quote(message, *match.span()) if match else quote(message),
            read_details([signature.pattern, *signature.details], line),
            self.tracker.phase,
            self.tracker.steps,
            signature.advice,
            signature.from_user,
        )
