"""From findings to a diagnosis: whether the job failed, and of what."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile

from taorun.diagnose.catalogue import Catalogue
from taorun.diagnose.lines import quote, without_bar
from taorun.diagnose.reading import Reading
from taorun.diagnose.values import FATAL, UNKNOWN, Diagnosis, Evidence, Finding, Role

_BY_EXIT_STATUS = {130: "interrupted", 132: "cpu_no_avx", 137: "host_oom", 143: "interrupted"}
_MAX_EVIDENCE = 4
_ERROR_WORDS = re.compile(r"error|exception|fail|fatal|abort|cannot|can't|could not|unable", re.IGNORECASE)
# Printed after any run, or by any crash.
_BOILERPLATE = re.compile(
    r"[Tt]elemetry|Stopping container|HYDRA_FULL_ERROR|\[(WARNING|Error)\]: |\*\*\* End of|\] \[ ?\d+\] |"
    r'^File "|^raise |^[\W_]*$'
)
_UNFINISHED_MESSAGE = re.compile(r"^\w*Error:(.*,)?$")
_JUST_ENDS = (
    "The output ends with no sign of failure or of success: the job was cut off, or is still running."
)


def judge(reading: Reading, exit_status: int | None, finished: bool) -> Diagnosis:
    recent = reading.suspects()
    ended = finished or reading.said_success() or reading.tracker.last_epoch_done
    if exit_status or _shows_failure(reading, recent, exit_status, ended=ended, finished=finished):
        return _failure(reading, recent, exit_status)
    if exit_status is None and not ended:
        return Diagnosis("unknown", advice=_JUST_ENDS, phase=reading.tracker.phase)
    evidence = (reading.success,) if reading.success and reading.said_success() else ()
    return Diagnosis("succeeded", verified=ended, evidence=evidence, phase=reading.tracker.phase)


def _shows_failure(
    reading: Reading, recent: Sequence[Finding], exit_status: int | None, *, ended: bool, finished: bool
) -> bool:
    if any(not finished or each.role in (Role.CAUSE, Role.VERDICT) for each in reading.standing()):
        return True
    # A trainer that is told to stop first finishes the step under way.
    if any(each.kind == "interrupted" and each.role is Role.CAUSE for each in recent):
        return True
    if finished or exit_status is not None:
        return False
    if ended:  # but the log may go on with a crash, or with the next command
        settled = max(reading.success.line if reading.success else 0, reading.passed_at)
        return any(
            each.role in FATAL and each.line > settled and not reading.steps_since(each) for each in recent
        )
    # With nothing else to go by, a log that ends on an error or an alarm ended because of it.
    return any(
        each.role is not Role.HINT and reading.steps_since(each) <= (2 if each.role in FATAL else 0)
        for each in recent
    )


def _failure(reading: Reading, recent: Sequence[Finding], exit_status: int | None) -> Diagnosis:
    signalled = _BY_EXIT_STATUS.get(exit_status or 0)
    root = _root_cause(reading, recent, guess=signalled is None)
    phase = reading.tracker.phase
    if root is None:
        raised = any(each.role is Role.BUG and not reading.steps_since(each) for each in recent)
        kind = reading.catalogue.kinds[signalled if signalled and not raised else UNKNOWN]
        evidence = tuple(_with_messages(reading, _last_errors(reading, recent)))
        return Diagnosis("failed", False, kind.name, kind.action, evidence, kind.advice, phase)

    kind = reading.catalogue.kinds[root.kind]
    support = [root, *(each for each in recent if each.kind == root.kind and each is not root)]
    quoted = {each.text: Evidence(each.line, each.text) for each in reversed(support[:_MAX_EVIDENCE])}
    details = {name: value for each in reversed(support) for name, value in each.details.items()}
    if "full_key" in details:  # OmegaConf gives the dotted path on a line of its own
        details["key"] = details.pop("full_key")
    return Diagnosis(
        "failed",
        kind=kind.name,
        action=kind.action,
        evidence=tuple(_with_messages(reading, reversed(quoted.values()))),
        advice=root.advice or kind.advice,
        # TensorFlow logs an error before the traceback that shows where it happened.
        phase="validation" if phase == "validation" else root.phase,
        details=details,
    )


def _root_cause(reading: Reading, recent: Sequence[Finding], *, guess: bool) -> Finding | None:
    # A cause or a bug that no step followed explains the end by itself; what came before was survived.
    last = [each for each in recent if not reading.steps_since(each)]
    decisive = any(each.role in (Role.CAUSE, Role.BUG) and each.kind != "interrupted" for each in last)
    suspects = last if decisive else recent
    for own in suspects:
        if own.from_user and own.role is Role.CAUSE:
            return own
    # Whoever interrupts a job that has already failed, be it torchrun or a person, is not the cause.
    if first := next((each for each in suspects if _is_specific(each)), None):
        if first.kind == "interrupted":
            return first
        suspects = [each for each in suspects if each.kind != "interrupted"]

    named = sorted((each for each in suspects if each.kind != UNKNOWN), key=lambda each: not each.from_user)
    roles = [Role.CAUSE, Role.VAGUE, Role.ALARM, Role.FALLOUT, Role.ENDING]
    if bug := next((each for each in suspects if each.role is Role.BUG), None):
        # A bug would come back on a retry, whatever warnings came before it and whatever fell after it.
        named = [
            each
            for each in named
            if each.role in (Role.CAUSE, Role.VAGUE)
            or (each.role is Role.FALLOUT and each.line < bug.line)
            or reading.catalogue.kinds[each.kind].action == "stop"
        ]
    elif guess:
        roles.append(Role.HINT)
    root = next((each for role in roles for each in named if each.role is role), None)
    return root and _most_specific(root, recent, reading.catalogue)


def _is_specific(finding: Finding) -> bool:
    return finding.role is Role.BUG or (finding.role in FATAL and finding.kind != UNKNOWN)


def _most_specific(root: Finding, findings: Sequence[Finding], catalogue: Catalogue) -> Finding:
    rivals = [each for each in findings if each.role is not Role.HINT]
    while not root.from_user and (
        better := next((each for each in rivals if catalogue.outranks(each.kind, root.kind)), None)
    ):
        rivals.remove(root := better)
    return root


def _last_errors(reading: Reading, recent: Sequence[Finding]) -> tuple[Evidence, ...]:
    """The exceptions raised; failing those, the last lines that sound like errors, or just the last."""
    chosen = [Evidence(each.line, each.text) for each in recent if each.role in (Role.BUG, Role.EXCEPTION)]
    if not chosen:
        last = [
            Evidence(number, text)
            for number, line in _recent_lines(reading)
            for frame in line.split(b"\r")
            if not _BOILERPLATE.search(text := quote(without_bar(frame)))
        ]
        crashes = [Evidence(each.line, each.text) for each in recent if each.role in FATAL]
        errors = crashes + [each for each in last if _ERROR_WORDS.search(each.text)]
        chosen = sorted(dict.fromkeys(errors), key=lambda each: each.line) or last
    return tuple(chosen[-_MAX_EVIDENCE:])


def _with_messages(reading: Reading, evidence: Iterable[Evidence]) -> Iterator[Evidence]:
    """Adds the indented lines on which an exception's message starts or goes on, as faster_rcnn's do."""
    for each in evidence:
        yield each
        lines = _recent_lines(reading) if _UNFINISHED_MESSAGE.search(each.text) else []
        if lines and lines[0][0] <= each.line:
            below = [(number, line) for number, line in lines if number > each.line][:_MAX_EVIDENCE]
            indented = takewhile(lambda numbered: numbered[1].startswith(b" "), below)
            yield from (Evidence(number, text) for number, line in indented if (text := quote(line)))


def _recent_lines(reading: Reading) -> list[tuple[int, bytes]]:
    lines = reading.recent.split(b"\n")
    return list(enumerate(lines, reading.line - len(lines) + 1))
