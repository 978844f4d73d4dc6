"""From a job's output to the cause of its failure: bytes, lines, progress and findings, a diagnosis."""

from taorun.diagnose.catalogue import Catalogue, load_catalogue
from taorun.diagnose.explain import explain_stream
from taorun.diagnose.logfile import LogError
from taorun.diagnose.scanner import Scanner
from taorun.diagnose.user import SignatureError, UserSignature, parse_user_signatures
from taorun.diagnose.values import Diagnosis, Evidence, Finding, Kind, Progress

__all__ = [
    "Catalogue",
    "Diagnosis",
    "Evidence",
    "Finding",
    "Kind",
    "LogError",
    "Progress",
    "Scanner",
    "SignatureError",
    "UserSignature",
    "explain_stream",
    "load_catalogue",
    "parse_user_signatures",
]
