"""Holds a job's settings against its network's rules."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment

from taorun.doctor.settings import Setting, find_settings, items_in
from taorun.findings import Finding
from taorun.releases import Version
from taorun.survey import Survey
from taorun.tao.job import Job
from taorun.tao.rules import Rule, rules_of

Facts = Mapping[str, float | None]
_REFERENCE = re.compile(r"\{([^{}]+)\}")
_MOST_PER_RULE = 5


def _nearest_multiple(value: float, step: float) -> float:
    return max(1, round(value / step)) * step


def _largest_divisor(value: float, total: float) -> int:
    return next(each for each in range(int(min(value, total, 10_000)) or 1, 0, -1) if total % each == 0)


# For each test of a number: whether it passes, what it must be, and the value to write instead.
_Pair = Callable[[float, float], Any]
_COMPARISONS: dict[str, tuple[_Pair, str, _Pair]] = {
    "equals": (operator.eq, "be", lambda _, bound: bound),
    "above": (operator.gt, "be above", lambda _, bound: f"a value above {_spelled(bound)}"),
    "at_least": (operator.ge, "be at least", lambda _, bound: bound),
    "below": (operator.lt, "be below", lambda _, bound: f"a value below {_spelled(bound)}"),
    "at_most": (operator.le, "be at most", lambda _, bound: bound),
    "multiple_of": (
        lambda value, step: step <= 0 or value % step == 0,
        "be a multiple of",
        _nearest_multiple,
    ),
    "divides": (lambda value, total: value <= 0 or total % value == 0, "divide", _largest_divisor),
}


def job_facts(job: Job, release: Version | None) -> Facts:
    return {
        "the batch": job.plan.batch,
        "the gpus": len(job.plan.gpus),
        "the epochs": job.epochs if (job.epochs or 0) > 0 else None,  # no bound follows from a mistake
        "the release": release[0] + min(release[1], 9) / 10 if release else None,
    }


def data_facts(survey: Survey, gpus: int) -> Facts:
    """None is a fact that could not be told."""
    training = survey.training
    ids = [split.highest_id for split in survey.splits if split.highest_id is not None]
    sizes = {
        f"{each.name} images": each.images if each.is_whole and each.is_sound and each.images else None
        for each in survey.splits
    }
    smallest = min(filter(None, sizes.values()), default=None)
    return {
        **sizes,
        "largest batch": smallest and smallest // max(gpus, 1),
        "the classes": len(training.ids) if sizes["training images"] else None,
        "highest id": max(ids, default=None),
        "most boxes": training.most_boxes or None,
    }


def check_rules(job: Job, facts: Facts) -> Iterator[Finding]:
    """The broken rules, of those that these facts are enough for."""
    for rule in rules_of(job.network):
        findings = (_Case(job, facts, rule, setting).finding() for setting in _subjects(job, rule))
        yield from list(dict.fromkeys(filter(None, findings)))[:_MOST_PER_RULE]


def _subjects(job: Job, rule: Rule) -> Iterator[Setting]:
    for pattern in rule.settings:
        found = find_settings(job, pattern)
        if not found and (rule.required or rule.forbidden) and _has_block(job, pattern):
            found = [Setting(pattern, "given")]
        yield from found or [Setting(pattern, None)] * (rule.required or rule.default is not None)


def _has_block(job: Job, pattern: str) -> bool:
    is_plain = not pattern.startswith("-") and "*" not in pattern
    return (
        is_plain
        and job.spec is not None
        and job.spec.has(pattern)
        and job.spec.raw(pattern) is None
        and job.spec.syntax == "prototext"
    )


@dataclass(frozen=True)
class _Case:
    """One rule, applied to one setting."""

    job: Job
    facts: Facts
    rule: Rule
    setting: Setting

    def finding(self) -> Finding | None:
        rule = self.rule
        try:
            breach = self._breach() if rule.when is None or self._evaluate(rule.when) else None
        except (TypeError, ArithmeticError):  # a value that is unknown, or no number
            return None
        if breach is None:
            return None
        complaint, fix = breach
        because = f", as {self._fill(rule.because)}" if rule.because else ""
        message = f"{self.setting} {complaint}{because}; {self._fill(rule.otherwise)}"
        return Finding(rule.check, rule.status, message, self._fill(rule.fix) if rule.fix else fix)

    def _breach(self) -> tuple[str, str] | None:
        """What is wrong with the setting, and what to do."""
        rule, written = self.rule, self.setting.value
        if rule.required and written is None:
            return "is missing", "add it"
        if rule.forbidden:
            return ("must be left out", "remove it") if written else None
        if rule.matches and not re.search(rule.matches, str(written)):
            return f"is {_spelled(written)}", f"make it fit {rule.matches}"
        if not (rule.is_list or rule.items or rule.length is not None):
            value = rule.default if written is None else written
            told = f"is left out, which means {value}," if written is None else f"is {_spelled(value)},"
            return self._compare(told, value)
        if (items := items_in(written)) is None:
            return f"is {_spelled(written)}, which is no list", "check its brackets and commas"
        if (length := self._evaluate(rule.length)) not in (None, len(items)):
            return f"has {len(items)} values, and must have {length}", f"give {length} values"
        tested = (items[index] for index in rule.items if index < len(items))
        return next(filter(None, (self._compare(f"holds {_spelled(each)},", each) for each in tested)), None)

    def _compare(self, told: str, value: Any) -> tuple[str, str] | None:
        if (allowed := self._evaluate(self.rule.one_of)) is not None and value not in allowed:
            choices = " or ".join(map(_spelled, list(dict.fromkeys(allowed))[:12]))
            return f"{told} which is not among {choices or 'any'}", f"write {choices}"
        if value in self.rule.none_of:
            return f"{told} which is not allowed", "choose another"
        for name, (passes, must, instead) in _COMPARISONS.items():
            if (bound := self._evaluate(getattr(self.rule, name))) is not None and not passes(value, bound):
                return f"{told} and must {must} {_spelled(bound)}", f"write {_plain(instead(value, bound))}"
        return None

    def _evaluate(self, bound: Any) -> Any:
        return _compiled(bound)(value_of=self._value_of) if isinstance(bound, str) else bound

    def _fill(self, text: str) -> str:
        return _REFERENCE.sub(lambda found: _plain(self._value_of(found[1])), text)

    def _value_of(self, name: str) -> Any:
        if name == "value":
            return self.setting.value
        if " " in name:
            return self.facts.get(name)
        if name.startswith("."):
            name = self.setting.path.rpartition(".")[0] + name
        values = [each.value for each in find_settings(self.job, name)]
        return values if "*" in name else next(iter(values), None)


@cache
def _compiled(expression: str) -> Callable[..., Any]:
    return Environment().compile_expression(_REFERENCE.sub(r"value_of('\1')", expression))


def _plain(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _spelled(value: object) -> str:
    return f'"{value[:200]}"' if isinstance(value, str) else _plain(value)
