"""The tables in the docs that come from the data: python -m tests.tables rewrites them."""

import re
from pathlib import Path

from taorun.diagnose import Catalogue
from taorun.options import OPTIONS
from taorun.remedy.decide import ladders
from taorun.remedy.steps import STEPS
from taorun.tao.networks import find_network, known_networks

DOCS = Path(__file__).resolve().parents[1] / "docs"
_BLOCK = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def retried_kinds():
    yield "kind", "what happened", "what taorun tries, in order", "advice"
    for kind in _kinds("retry"):
        steps = [STEPS[step].title + _turns(turns) for step, turns in ladders().get(kind.name, [])]
        yield f"`{kind.name}`", kind.title, "; ".join(steps) or "-", kind.advice


def stopping_kinds():
    yield "kind", "what happened", "advice"
    yield from ((f"`{kind.name}`", kind.title, kind.advice) for kind in _kinds("stop"))


def networks():
    yield "network", "framework", "batch", "evaluation batch", "goes on by", "after a new batch"
    for network in (find_network(name, yaml_spec=False) for name in known_networks()):
        by_itself = "itself" if network.resumes_by_itself else "-"
        resume = _code([network.resume, network.resume_epoch]) if network.resume else by_itself
        if not network.checkpoint or ("batch" in network.resume_needs_same and not network.weights):
            after = "starts over"
        else:
            after = "from the weights" if "batch" in network.resume_needs_same else "resumes"
        yield (
            network.name,
            network.framework,
            _code(network.batch[:1]),
            _code(network.eval_batch[:1]),
            resume,
            after,
        )


def options():
    yield "option", "meaning"
    yield from ((f"`{option.flag} {option.metavar}".strip() + "`", option.help) for option in OPTIONS)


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
