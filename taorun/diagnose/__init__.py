"""From a job's output to the cause of its failure: bytes, lines, progress and findings, a diagnosis.

`scanner` reads a live job, and `explain` a saved log. Neither is imported here, since a job starts without.
"""

from taorun.diagnose.catalogue import Catalogue
from taorun.diagnose.user import SignatureError, UserSignature, parse_user_signatures
from taorun.diagnose.values import Diagnosis, Evidence, Finding, Kind, Progress

__all__ = [
    "Catalogue",
    "Diagnosis",
    "Evidence",
    "Finding",
    "Kind",
    "Progress",
    "SignatureError",
    "UserSignature",
    "parse_user_signatures",
]
