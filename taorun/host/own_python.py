"""Starting another process of taorun's own."""

import sys


def own_python(module: str) -> list[str]:
    """Like `python -m`, with this process's import path and so without the working folder's modules."""
    run = f"import runpy; runpy.run_module({module!r}, run_name='__main__')"
    # -I keeps out a PYTHONHOME that is meant for the job's Python.
    return [
        sys.executable,
        *["-I"] * sys.flags.isolated,
        "-c",
        f"import sys; sys.path[:] = {sys.path!r}; {run}",
    ]
