"""The tables in the docs that come from the data: python -m tests.tables rewrites them."""

import re
from pathlib import Path

from taorun.cli.help import option_help
from taorun.diagnose import Catalogue
from taorun.options import OPTIONS
from taorun.retry.decide import ladder
from taorun.retry.remedies import DENIABLE, REMEDIES
from taorun.tao.networks import find_network, known_networks
from tests.real_tao.networks import NETWORKS as REAL

DOCS = Path(__file__).resolve().parents[1] / "docs"
_BLOCK = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def retried_kinds():
    yield "kind", "what happened", "what taorun tries, in order", "advice"
    for kind in _kinds("retry"):
        steps = [remedy.title + _turns(turns) for remedy, turns in ladder(kind.name)]
        yield f"`{kind.name}`", kind.title, "; ".join(steps) or "-", kind.advice


def remedies():
    yield "`--deny` name", "what it does"
    yield from ((f"`{name}`", " ".join(REMEDIES[name].__doc__.split())) for name in DENIABLE)


def stopping_kinds():
    yield "kind", "what happened", "advice"
    yield from ((f"`{kind.name}`", kind.title, kind.advice) for kind in _kinds("stop"))


def networks():
    yield (
        "network",
        "framework",
        "tested on release",
        "batch size setting",
        "evaluation batch size setting",
        "how it resumes",
        "after the batch size changes",
    )
    for network in (find_network(name, yaml_spec=False) for name in known_networks()):
        named = network.resume and not network.resume_only_if_held
        by_itself = "finds its last checkpoint" if network.resumes_by_itself else "cannot resume"
        yield (
            network.name,
            network.framework,
            REAL[network.name].backend.release if network.name in REAL else "-",
            _code(network.batch[:1]),
            _code(network.eval_batch[:1]),
            _code([network.resume, network.resume_epoch]) if named else by_itself,
            _after_a_new_batch(network),
        )


def _after_a_new_batch(network):
    anew = "warm restart" if network.weights else "starts over"
    if not (network.resume or network.resumes_by_itself) or "batch" in network.resume_needs_same:
        return anew
    if network.weights and network.counts_steps:
        return anew
    if network.weights and network.step_schedule:
        return f"resumes; {anew} if its schedule counts steps"
    return f"resumes; {anew} from an `.hdf5`" if network.resume_suffixes else "resumes"


def options():
    yield "option", "meaning"
    yield from (
        (f"`{option.spelling} {option.flag.metavar}".strip() + "`", option_help(option)) for option in OPTIONS
    )


def up_to_date(page):
    def fill(block):
        heading, *rows = globals()[block[2]]()
        lines = [heading, ["---"] * len(heading), *rows]
        return block[1] + "".join(f"| {' | '.join(line)} |\n" for line in lines) + block[3]

    return _BLOCK.sub(fill, page)


def _kinds(action):
    return sorted(kind for kind in Catalogue().kinds.values() if kind.action == action)


def _turns(turns):
    return "" if turns is None else " (once)" if turns == 1 else f" ({turns} times)"


def _code(settings):
    return " ".join(f"`{setting}`" for setting in settings if setting) or "-"


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        if (fresh := up_to_date(path.read_text())) != path.read_text():
            path.write_text(fresh)
