"""Read a TAO spec, and derive another that differs from it only in the values that were set."""

from .errors import SpecError
from .reading import parse_spec, read_spec
from .spec import Leaf, Spec
from .tree import Value

__all__ = ["Leaf", "Spec", "SpecError", "Value", "parse_spec", "read_spec"]
