"""The state of a scan: the findings, markers and progress in the lines read so far."""

import re
from dataclasses import dataclass, field, replace

from taorun.diagnose.catalogue import Catalogue, Marker
from taorun.diagnose.progress import STRAGGLING_STEPS, ProgressTracker, without_bar
from taorun.diagnose.signature import Signature, lenient
from taorun.diagnose.tracebacks import MAX_BYTES, Raised, frames_above
from taorun.diagnose.values import FATAL_ROLES, UNKNOWN, Evidence, Finding, Role

_MAX_QUOTE = 300
_LONGEST_WORD = 30  # of a longer one, such as a path, a part is better than nothing
_MAX_TAIL = 8192
_MAX_SCORED_LINES = 100
_MAX_IGNORED_LINES = 60
_TELEMETRY_LINES = 8  # from the start of its traceback to the first frame that shows it
_MAX_RAISED = 16
_MAX_MESSAGE = 1000
_BURST = 32 * 1024  # more at once is too much to read line by line
_CONTROL_CHARACTERS = dict.fromkeys([*range(32), *range(127, 160)]) | {ord("\t"): " "}
_NAN_LOSS = Signature("nan_loss", Role.CAUSE, lenient(r"loss\S*\s*[:=]\s*[-+]?(nan|inf)"))
_GENERIC_ROLES = (Role.BUG, Role.EXCEPTION)
# What a library's clean-up of its temporary files can raise.
CLEAN_UP_KINDS = (UNKNOWN, "missing_file", "permissions")


@dataclass
class _LastRun:
    """The last of the commands whose output follow one another."""

    line: int = 0  # where it began
    earlier_steps: int = 0
    findings: dict[tuple[str, Role], Finding] = field(default_factory=dict)
    success: Evidence | None = None  # that of an evaluation or an export
    has_ended: bool = False
    trains: bool = False
    is_other_action: bool = False  # it has shown the work of an evaluation or an export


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
    last_ignored: int = -1  # the line of the exception that ended such a traceback
    raised: tuple[Raised, ...] = ()  # the last few exceptions
    last_run: _LastRun = field(default_factory=_LastRun)

    def copy(self) -> "ScanState":
        last_run = replace(self.last_run, findings=dict(self.last_run.findings))
        return replace(self, tracker=self.tracker.copy(), findings=dict(self.findings), last_run=last_run)

    def of_last_run(self) -> "ScanState":
        """The state without what earlier commands in the same log have shown."""
        run = self.last_run
        raised = tuple(each for each in self.raised if each.line >= run.line)
        state = replace(self, findings=run.findings, raised=raised)
        if not (self.success and self.success.line >= run.line):
            state.success, state.steps_at_success = run.success, self.tracker.steps
        if not self._has_stepped:
            state.tracker = replace(self.tracker, last_epoch_done=False)
        return state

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

    def recent_exceptions(self) -> list[Raised]:
        return [each for each in self.raised if self.tracker.steps - each.steps <= STRAGGLING_STEPS]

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
        is_verdict = signature is not None and signature.role is Role.VERDICT
        if "ignored" in markers or (in_ignored_traceback and not is_verdict):
            return
        if signature and signature.role is Role.HINT and self._goes_on_with_message():
            signature = replace(signature, role=Role.VAGUE)
        is_generic = signature is None or (signature.role in _GENERIC_ROLES and not signature.from_user)
        if "exception" in markers or ("error" in markers and is_generic):
            raised = self._read_exception(text, start, line)
            signature = (is_generic and self.catalogue.classify_exception(raised)) or signature
            if "exception" in markers:
                self.raised = (*self.raised[1 - _MAX_RAISED :], raised)
        if signature:
            self._add_finding(signature, line)

    def _goes_on_with_message(self) -> bool:
        return any(each.line == self.line - 1 and each.text.endswith("Error:") for each in self.raised[-1:])

    def _read_exception(self, text: bytes, start: int, line: bytes) -> Raised:
        above = self.tail + text[max(start - MAX_BYTES, 0) : start]
        message = without_bar(line)[:_MAX_MESSAGE].decode(errors="ignore").translate(_CONTROL_CHARACTERS)
        phase, steps = self.tracker.phase, self.tracker.steps
        return Raised(self.line, message.strip(), frames_above(above), phase, steps, not self._has_stepped)

    def _apply_markers(self, markers: set[Marker], line: bytes) -> None:
        if "telemetry" in markers and self.line > self.ignored_until:
            # Only its frames show that a traceback is about the upload of usage statistics.
            self._forget_current_traceback()
        if markers & {"ignored", "telemetry"}:
            self.ignored_until = self.line + _MAX_IGNORED_LINES
        elif "exception" in markers:
            self.last_ignored = self.line if self.line <= self.ignored_until else -1
            self.ignored_until = 0
        elif "chained" in markers and 0 < self.last_ignored >= self.line - 2:
            self.ignored_until = self.line + _MAX_IGNORED_LINES
        if "validation" in markers:
            self.tracker.phase = "validation"
        if "score" in markers:
            scored = (line[-_MAX_QUOTE:], self.tracker.epoch)
            self.scored_lines = (*self.scored_lines[-_MAX_SCORED_LINES:], scored)
        if "epochs" in markers and (count := re.search(rb"\d{1,9}", line)):
            self.tracker.epochs = int(count[0]) or None
        if "start" in markers:
            self.success, self.tracker.last_epoch_done = None, False
        self._follow_runs(markers, line)
        if "passed" in markers:
            self.pass_line = self.line
        if markers & {"success", "last_step"} and self.tracker.steps:
            self.said_finished = self.tracker.last_epoch_done = True
        if "success" in markers or (markers & {"other_success", "last_step"} and not self.tracker.steps):
            self.success = Evidence(self.line, quote(without_bar(line)))
            self.steps_at_success = self.tracker.steps

    def _follow_runs(self, markers: set[Marker], line: bytes) -> None:
        if "start" in markers or ("beginning" in markers and self.last_run.has_ended):
            self.last_run = _LastRun(self.line, self.tracker.steps)
        run = self.last_run
        run.trains |= "trains" in markers
        run.is_other_action |= "other_action" in markers
        run.has_ended |= bool(markers & {"end", "passed"})
        # Most evaluations and exports have no success line: they do their work, and pass.
        has_passed = "passed" in markers and run.is_other_action and not run.trains
        has_erred = any(each.role is not Role.HINT for each in run.findings.values())
        if not self._has_stepped and ("other_success" in markers or (has_passed and not has_erred)):
            run.success = Evidence(self.line, quote(without_bar(line)))

    @property
    def _has_stepped(self) -> bool:
        """Whether the last run has."""
        return self.tracker.steps > self.last_run.earlier_steps

    def _forget_current_traceback(self) -> None:
        for findings in (self.findings, self.last_run.findings):
            for key, each in list(findings.items()):
                if each.role is Role.ENDING and self.line - each.line <= _TELEMETRY_LINES:
                    del findings[key]

    def _add_finding(self, signature: Signature, line: bytes) -> None:
        key = (signature.pattern, signature.role)
        for findings in (self.findings, self.last_run.findings):
            if key not in findings or self.steps_since(findings[key]):
                findings.pop(key, None)  # so that the new one comes last
                findings[key] = self._finding(signature, line)

    def _finding(self, signature: Signature, line: bytes) -> Finding:
        message = without_bar(line)
        if signature.find(line) and not signature.find(message):
            message = line  # the bar itself is the evidence
        return Finding(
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
    """The line as printable text. A long one is cut between words, to its start or around a span."""
    start, end = around or (0, 0)
    margin = max(_MAX_QUOTE - (end - start), 0) // 2
    first = max(min(start - margin, len(line) - _MAX_QUOTE), 0)
    last = first + _MAX_QUOTE
    if first and (space := line.find(b" ", first - 1, min(start, first + _LONGEST_WORD))) >= 0:
        first = space + 1
    if last < len(line) and (space := line.rfind(b" ", max(end, last - _LONGEST_WORD), last + 1)) >= 0:
        last = space
    return line[first:last].decode(errors="ignore").translate(_CONTROL_CHARACTERS).strip()
