"""The one error that users meet."""


class UsageError(Exception):
    """Bad usage or configuration: shown as one line, with exit status 2, before any job starts."""
