"""Reads a TAO spec, and derives another that differs from it only in the values that were set.

Each syntax parses the text into a `tree` whose nodes know their positions. An edit is a splice at those
positions, so comments and layout stay as they were.
"""

from taorun.spec.source import SpecError
from taorun.spec.spec import Leaf, Spec, parse_spec, read_spec
from taorun.spec.tree import Value

__all__ = ["Leaf", "Spec", "SpecError", "Value", "parse_spec", "read_spec"]
