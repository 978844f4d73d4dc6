"""Runs a command in a mount namespace of its own, so that the machine stays as it is."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.real_tao import engine
from tests.real_tao.backends import ROOT
from tests.rig.cache import CACHE, unavailable

NOBODY = 65534


def in_namespace(preparations, command):
    if os.getuid() or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        unavailable("needs root, to make a mount namespace")
    return ["unshare", "--mount", "sh", "-ec", "\n".join([*preparations, 'exec "$@"']), "sh", *command]


def with_private_tmp(command):
    if any(Path(each).is_relative_to("/tmp") for each in (ROOT, sys.prefix, sys.base_prefix, CACHE)):
        unavailable("the checkout or its Python is under /tmp")
    return in_namespace(["mount -t tmpfs tmpfs /tmp"], command)


def as_nobody(home, command, *, with_sudo=False, hides_processes=False):
    """As a user who reaches the engine through sudo, or else by its group."""
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", home], check=True)
    preparations = list(_open_up(home / "stash"))
    if with_sudo:
        if not shutil.which("sudo"):
            unavailable("needs sudo")
        rules = home / "sudoers"
        rules.write_text(
            f'Defaults use_pty, !syslog, secure_path="{home}/bin:{os.environ["PATH"]}"\n'
            'Defaults env_keep+="HOME LAUNCHER_MOUNTS DOCKER_HOST"\n'
            f"#{NOBODY} ALL=(root) NOPASSWD: {home}/bin/tao, {shutil.which('docker')}\n"
        )
        os.chown(rules, 0, 0)
        rules.chmod(0o440)
        preparations.append(shlex.join(["mount", "--bind", str(rules), "/etc/sudoers"]))
    if hides_processes:
        preparations.append("mount -t proc -o hidepid=2 proc /proc")
    groups = ["--clear-groups"] if with_sudo else [f"--groups={Path(engine.SOCKET).stat().st_gid}"]
    return in_namespace(
        preparations, ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", *groups, *command]
    )


def _open_up(stash):
    """Covers each private folder above the tests' own Python and code with one that holds those alone."""
    needed = sorted({Path(each).resolve() for each in (sys.base_prefix, sys.prefix, ROOT, CACHE)})
    closed = {}
    for path in needed:
        if above := next((each for each in reversed(path.parents) if not each.stat().st_mode & 1), None):
            closed.setdefault(above, []).append(path)
    stash.mkdir(exist_ok=True)
    for above, paths in closed.items():
        steps = [
            ["mount", "--rbind", above, stash],
            ["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", above],
        ]
        for path in paths:
            steps += [["mkdir", "-p", path], ["mount", "--rbind", stash / path.relative_to(above), path]]
        steps.append(["umount", "--lazy", stash])
        yield from (shlex.join(map(str, step)) for step in steps)
