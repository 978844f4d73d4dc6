"""What `--mlflow URI` names, and a client for it that is quiet and gives up early."""

import logging
import os
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from taorun.errors import UsageError
from taorun.report.wording import one_line

_FORMS = "give a server's http:// URL, sqlite:///FILE or a folder"
_PATIENCE = 10  # seconds
_LONGEST_REASON = 300
_ALWAYS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # it would print the password too
}
_UNLESS_SET = {
    "MLFLOW_ALLOW_FILE_STORE": "true",  # recent releases take a folder only on request
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # its own take minutes, and writing again is safe
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(_PATIENCE),
}


@dataclass(frozen=True)
class MlflowStore:
    uri: str
    path: Path | None = None  # of a folder or an SQLite file

    @property
    def scheme(self) -> str:
        return re.split("[:+]", self.uri)[0]

    @property
    def shown(self) -> str:
        """The URI without its credentials or its query, which may hold some too."""
        if self.path:
            return one_line(str(self.path) if self.scheme == "file" else self.uri)
        return one_line(re.sub(r"(?s)//.*@", "//", self.uri).partition("?")[0])

    @property
    def how_to_view(self) -> str:
        if self.scheme in ("http", "https"):
            return f"open {self.shown}"
        allowed = "MLFLOW_ALLOW_FILE_STORE=true " if self.scheme == "file" else ""
        return f"{allowed}mlflow server --backend-store-uri {shlex.quote(self.shown)}"


def store_at(typed: str) -> MlflowStore:
    """Reads what the user typed, and touches nothing. No refusal quotes it: it may hold a password."""
    if match := re.fullmatch(r"sqlite:///(?!:memory:)([^?]+)(\?.*)?", typed):
        return _local(match[1], is_database=True, query=match[2] or "")
    if match := re.fullmatch(r"file:(?://(?:localhost)?(?=/)|(?!//))(.+)", typed):
        return _local(unquote(match[1]), is_database=False)
    if re.match(r"[a-z][\w+.-]*://|databricks$", typed) and not typed.startswith(("sqlite:", "file:")):
        return _remote(typed)
    # A host and its port, or a mistyped scheme, would become a folder.
    if not typed or ":" in typed.partition("/")[0] or "://" in typed:
        raise UsageError(f"--mlflow names no place to write; {_FORMS}")
    return _local(typed, is_database=typed.endswith((".db", ".sqlite", ".sqlite3")))


def _local(name: str, *, is_database: bool, query: str = "") -> MlflowStore:
    path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111 - never raises
    return MlflowStore(f"sqlite:///{path}{query}" if is_database else path.as_uri(), path)


def _remote(uri: str) -> MlflowStore:
    try:
        parts = urlsplit(uri)
        is_whole = parts.port != 0 and "@" not in parts.path + parts.query + parts.fragment
    except ValueError:
        is_whole = False
    if not is_whole:
        raise UsageError("--mlflow is no valid URL; check its port, and percent-encode any password")
    return MlflowStore(uri)


@contextmanager
def client_of(store: MlflowStore) -> Iterator[Any]:
    """An MlflowClient. Whatever fails within becomes one line."""
    os.environ.update({**_UNLESS_SET, **os.environ, **_ALWAYS})  # before the import, which starts telemetry
    logging.disable()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            from mlflow import MlflowClient

            if store.scheme in ("sqlite", "postgresql", "mysql", "mssql"):
                _try_database(store)
            yield MlflowClient(store.uri, registry_uri=store.uri)
    except UsageError:
        raise
    except Exception as error:  # each kind of store, and each database driver, has errors of its own
        raise UsageError(f"cannot write to MLflow at {store.shown}: {_reason(error, store)}") from None
    finally:
        logging.disable(logging.NOTSET)


def _try_database(store: MlflowStore) -> None:
    """Connects once. MLflow would go on trying for 100 s, and add its tables to any SQLite file."""
    import sqlalchemy

    if store.path:
        store.path.parent.mkdir(parents=True, exist_ok=True)
    limits = {"connect_timeout": _PATIENCE} if store.scheme in ("postgresql", "mysql") else {}
    engine = sqlalchemy.create_engine(store.uri, connect_args=limits, poolclass=sqlalchemy.NullPool)
    tables = sqlalchemy.inspect(engine).get_table_names()
    if store.path and tables and "experiments" not in tables:
        raise UsageError(f"{store.shown} is another program's database; give --mlflow another file")


def _reason(error: BaseException, store: MlflowStore) -> str:
    if "unsupported URI" in str(error):
        return f"it knows no {store.scheme}://; {_FORMS}"
    # The system's own words are at the bottom, under those of each library on the way.
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TimeoutError):
            return "no answer in time; MLFLOW_HTTP_REQUEST_TIMEOUT sets the seconds"
        if isinstance(cause, OSError) and cause.strerror:
            return cause.strerror
        cause = cause.__cause__ or cause.__context__
    text = re.sub(r"//\S*@", "//", str(getattr(error, "orig", error)))
    text = re.split("(?i). Response body: '<(?:!doctype|html)", text)[0]  # a proxy's error page
    passwords = [urlsplit(store.uri).password, *re.findall(r"(?i)(?:password|pwd|token)=([^&]+)", store.uri)]
    for password in filter(None, passwords):
        text = text.replace(password, "***").replace(unquote(password), "***")
    return one_line(" ".join(text.split()))[:_LONGEST_REASON] or type(error).__name__
