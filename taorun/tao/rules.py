"""What TAO demands of a network's settings, read from rules.toml."""

from functools import cache
from pathlib import Path

import msgspec

from taorun.files import read_toml
from taorun.findings import Status
from taorun.tao.networks import Network

# A number, or an expression in Jinja's syntax in which {a.b} is a setting and {.b} one beside the rule's own.
# doctor/rules.py lists the facts, such as {training images}. With one unknown, a bound is not tested.
Bound = int | float | str | None


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Tests that each of some settings must pass. In a setting, `*` is any key and `[*]` any item."""

    settings: tuple[str, ...]
    when: str | None = None  # an expression; the rule holds only where it is true
    default: int | None = None  # what TAO takes for one that is left out; else that is not tested
    items: tuple[int, ...] = ()  # test these items of a list, which may be written as text

    required: bool = False
    forbidden: bool = False
    matches: str | None = None
    is_list: bool = False
    length: Bound = None
    one_of: list[int | str] | str | None = None
    none_of: tuple[str, ...] = ()
    equals: Bound = None
    above: Bound = None
    at_least: Bound = None
    below: Bound = None
    at_most: Bound = None
    multiple_of: Bound = None
    divides: Bound = None

    check: str = "spec"
    status: Status = "error"
    because: str | None = None  # these three may hold {settings}, {facts} and the rule's own {value}
    otherwise: str = "TAO stops at the start"
    fix: str | None = None  # where the nearest value that passes is not enough


def rules_of(network: Network) -> list[Rule]:
    return [rule for name in network.rules for rule in rule_sets()[name]]


@cache
def rule_sets() -> dict[str, list[Rule]]:
    return msgspec.convert(read_toml(Path(__file__).with_suffix(".toml")), dict[str, list[Rule]])
