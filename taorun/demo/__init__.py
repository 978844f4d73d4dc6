"""The scenarios of `taorun demo`: failures that TAO's users have reported, played by a fake job."""

from taorun.demo.scenarios import SCENARIOS, Scenario

__all__ = ["SCENARIOS", "Scenario"]
