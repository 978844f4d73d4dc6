"""The state of a scan: the findings, markers and progress in the lines read so far."""

import re
from dataclasses import dataclass, field, replace

from taorun.diagnose.catalogue import Catalogue, Marker
from taorun.diagnose.progress import STRAGGLING_STEPS, ProgressTracker, without_bar
from taorun.diagnose.signature import Signature, lenient
from taorun.diagnose.values import FATAL_ROLES, UNKNOWN, Evidence, Finding, Role

_MAX_QUOTE = 300
_MAX_TAIL = 8192
_MAX_SCORED_LINES = 100
_MAX_IGNORED_LINES = 60
_TRACEBACK_LINES = 4  # two frames
_TRACEBACK_BYTES = 2048
_BURST = 32 * 1024  # more at once is too much to read line by line
_CONTROL_CHARACTERS = dict.fromkeys([*range(32), *range(127, 160)]) | {ord("\t"): " "}
_NAN_LOSS = Signature("nan_loss", Role.CAUSE, lenient(r"loss\S*\s*[:=]\s*[-+]?(nan|inf)"))
_GENERIC_ROLES = (Role.VAGUE, Role.BUG, Role.EXCEPTION)
# What a library's clean-up of its temporary files can raise.
CLEAN_UP_KINDS = (UNKNOWN, "missing_file", "permissions")


@dataclass
class ScanState:
    """What the output has shown so far. Its size is bounded, however long the output."""

    catalogue: Catalogue
    tracker: ProgressTracker = field(default_factory=ProgressTracker)
    findings: dict[tuple[str, Role], Finding] = field(default_factory=dict)  # one a signature, in line order
    success: Evidence | None = None  # the line in which the job says that it finished
    steps_at_success: int = 0
    said_finished: bool = False  # a training did, whatever ran after it
    pass_line: int = 0  # of TAO's PASS, which says no more than an exit status of 0
    line: int = 1  # the number of the next line
    tail: bytes = b""  # the last few kilobytes of output
    scored_lines: tuple[tuple[bytes, int | None], ...] = ()  # lines with a metric, and their epochs
    ignored_until: int = 0  # the line up to which a traceback is one that does not end the program

    def copy(self) -> "ScanState":
        return replace(self, tracker=self.tracker.copy(), findings=dict(self.findings))

    def read(self, lines: bytes) -> None:
        """Read whole lines: closely where the trigger matches, and elsewhere for progress only."""
        text = lines.replace(b"\r", b"\n")  # a redrawn bar is a line to match, but not one to count
        position = counted = 0
        while position < len(text) and (match := self.catalogue.trigger.search(text, position)):
            hit = min(match.start(), len(text) - 1)
            start, end = text.rfind(b"\n", 0, hit) + 1, text.index(b"\n", hit)
            self._read_progress(text, position, start)
            self.line += lines.count(b"\n", counted, start)
            self._read_hit(text, start, end)
            position, counted = end + 1, start
        self._read_progress(text, position, len(text))
        rest = lines[counted:]
        self.line += len(rest) - len(rest.replace(b"\n", b""))  # `count` is ten times as slow
        self.tail = (self.tail + lines[-_MAX_TAIL:])[-_MAX_TAIL:]

    def steps_since(self, finding: Finding) -> int:
        return self.tracker.steps - finding.steps

    def recent_findings(self) -> list[Finding]:
        """The findings that at most a few straggling steps have followed."""
        return [each for each in self.findings.values() if self.steps_since(each) <= STRAGGLING_STEPS]

    def fatal_findings(self) -> list[Finding]:
        """The fatal findings that no step has followed."""
        fatal = (each for each in self.findings.values() if each.role in FATAL_ROLES)
        return [each for each in fatal if not self.steps_since(each) and not self._is_noise(each)]

    def said_success(self) -> bool:
        """Whether there was a success line, and no other training since."""
        last_bar = int(self.steps_at_success > 0)  # Lightning draws it once more
        return self.success is not None and self.tracker.steps - self.steps_at_success <= last_bar

    def _is_noise(self, finding: Finding) -> bool:
        """Whether a success line shows that an error was caught, or came from the interpreter's exit."""
        if not (self.success and self.said_success()) or finding.role is Role.VERDICT:
            return False
        if not self.steps_at_success:  # it may be an earlier command's, so it excuses nothing after it
            return finding.line < self.success.line and finding.role is not Role.CAUSE
        if finding.line > self.success.line:
            return finding.kind != "nan_loss"
        return finding.role is not Role.CAUSE or finding.kind in CLEAN_UP_KINDS

    def last_lines(self) -> list[tuple[int, bytes]]:
        """The lines of the last few kilobytes, with their numbers."""
        lines = self.tail.split(b"\n")
        return list(enumerate(lines, self.line - len(lines) + 1))

    def _read_progress(self, text: bytes, start: int, end: int) -> None:
        if len(text) > _BURST:
            self.tracker.skim(text[start:end], after_finding=bool(self.recent_findings()))
        else:
            for line in text[start:end].splitlines():
                self.tracker.read(line)

    def _read_hit(self, text: bytes, start: int, end: int) -> None:
        line = text[start:end]
        loss_is_not_finite = self.tracker.read(line)
        if loss_is_not_finite:
            self._add_finding(_NAN_LOSS, line)
        signature, markers = self.catalogue.classify(line)
        in_ignored_traceback = self.line <= self.ignored_until
        self._apply_markers(markers, line)
        if signature is None or "ignored" in markers:
            return
        if in_ignored_traceback and signature.role is not Role.VERDICT:
            return
        if signature.role in _GENERIC_ROLES and not signature.from_user and "exception" in markers:
            # The exception says little, but the place that raised it may tell more.
            traceback = b" ".join([*self._lines_above(text, start), line])
            signature = self.catalogue.classify_traceback(traceback) or signature
        self._add_finding(signature, line)

    def _lines_above(self, text: bytes, start: int) -> list[bytes]:
        above = self.tail + text[max(start - _TRACEBACK_BYTES, 0) : start]
        lines = above[-_TRACEBACK_BYTES:].splitlines()
        return [each for each in lines if each.strip(b" ^~")][-_TRACEBACK_LINES:]

    def _apply_markers(self, markers: set[Marker], line: bytes) -> None:
        if "telemetry" in markers and self.line > self.ignored_until:
            # Only its frames show that a traceback is about the upload of usage statistics.
            self._forget_current_traceback()
        if markers & {"ignored", "telemetry"}:
            self.ignored_until = self.line + _MAX_IGNORED_LINES
        elif "exception" in markers:
            self.ignored_until = 0
        if "validation" in markers:
            self.tracker.phase = "validation"
        if "score" in markers:
            scored = (line[-_MAX_QUOTE:], self.tracker.epoch)
            self.scored_lines = (*self.scored_lines[-_MAX_SCORED_LINES:], scored)
        if "epochs" in markers and (count := re.search(rb"\d{1,9}", line)):
            self.tracker.epochs = int(count[0]) or None
        if "start" in markers:
            self.success, self.tracker.last_epoch_done = None, False
        if "passed" in markers:
            self.pass_line = self.line
        if markers & {"success", "last_step"} and self.tracker.steps:
            self.said_finished = self.tracker.last_epoch_done = True
        if "success" in markers or (markers & {"other_success", "last_step"} and not self.tracker.steps):
            self.success = Evidence(self.line, quote(without_bar(line)))
            self.steps_at_success = self.tracker.steps

    def _forget_current_traceback(self) -> None:
        self.findings = {
            key: each
            for key, each in self.findings.items()
            if each.role is not Role.ENDING or self.line - each.line > 2 * _TRACEBACK_LINES
        }

    def _add_finding(self, signature: Signature, line: bytes) -> None:
        key = (signature.pattern, signature.role)
        if (earlier := self.findings.get(key)) and not self.steps_since(earlier):
            return
        message = without_bar(line)
        if signature.find(line) and not signature.find(message):
            message = line  # the bar itself is the evidence
        self.findings.pop(key, None)  # so that the new one comes last
        self.findings[key] = Finding(
            kind=signature.kind,
            role=signature.role,
            line=self.line,
            text=quote(message, around=signature.find(message)),
            details=signature.read_details(line),
            phase=self.tracker.phase,
            steps=self.tracker.steps,
            advice=signature.advice,
            from_user=signature.from_user,
        )


def quote(line: bytes, around: tuple[int, int] | None = None) -> str:
    """The line as printable text. A long one is cut to its start, or to the part around a span."""
    start, end = around or (0, 0)
    margin = max(_MAX_QUOTE - (end - start), 0) // 2
    first = max(min(start - margin, len(line) - _MAX_QUOTE), 0)
    return line[first : first + _MAX_QUOTE].decode(errors="ignore").translate(_CONTROL_CHARACTERS).strip()
