"""From options and words to what a run is made of. Each imports on use: `explain` needs only the first."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from taorun.errors import UsageError
from taorun.options import Options

if TYPE_CHECKING:
    from taorun.diagnose import Catalogue
    from taorun.tao.command import Command


def catalogue_for(options: Options) -> "Catalogue":
    from taorun.diagnose import Catalogue, SignatureError, parse_user_signatures

    try:
        return Catalogue(
            [each for tables, path in options.signatures for each in parse_user_signatures(tables, path)]
        )
    except SignatureError as error:
        raise UsageError(str(error)) from None


def parse_here(words: Sequence[str]) -> "Command":
    from taorun.host.surroundings import ask_grammar, working_folder
    from taorun.tao.command import parse_command
    from taorun.tao.site import Site

    return parse_command(words, Site(dict(os.environ), working_folder()), ask_grammar)
