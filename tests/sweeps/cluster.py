"""A real Slurm of one node on loopback, with its own key, ports and state in a scratch folder."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

DAEMONS = ("munged", "slurmctld", "slurmd")
CLIENTS = ("sbatch", "srun", "squeue", "scancel", "scontrol", "sinfo")
_SEARCH_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin"
_TIME_TO_START = 30
_CONFIG = """\
ClusterName=taorun
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
ReturnToService=2
GresTypes=gpu
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2 Gres=gpu:2
PartitionName=gpu Nodes=node Default=YES PriorityTier=1
PartitionName=urgent Nodes=node PriorityTier=2
"""


class Cluster:
    def __init__(self, folder):
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def ask(self, *words):
        done = subprocess.run(words, env=os.environ | self.env, capture_output=True, text=True, timeout=60)
        return done.stdout.strip()

    def jobs(self, *options):
        return self.ask("squeue", "--noheader", "--array", "--format=%i", *options).split()

    def admit(self, user):
        user.env |= self.env
        for client in CLIENTS:
            (user.stage.bin / client).symlink_to(shutil.which(client))

    def drain(self):
        self.ask("scancel", f"--user={getpass.getuser()}")
        _wait(lambda: not self.jobs("--states=PD,R,CG"))


@contextmanager
def running_cluster():
    if missing := [name for name in (*DAEMONS, *CLIENTS) if not shutil.which(name, path=_SEARCH_PATH)]:
        pytest.skip(f"no {missing[0]}; apt-get install slurm-wlm munge")
    with ExitStack() as stack:
        # Not pytest's folder: a socket's path must be short.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        cluster, log = _configure(folder), stack.enter_context((folder / "log").open("w"))

        def start(daemon, *options):
            command = [shutil.which(daemon, path=_SEARCH_PATH), *options]
            process = subprocess.Popen(command, env=os.environ | cluster.env, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.terminate)

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
        _wait((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        if not _wait(lambda: cluster.ask("sinfo", "--noheader", "--format=%t") == "idle"):
            pytest.skip(f"Slurm does not start here: {(folder / 'log').read_text()[-600:]}")
        stack.callback(cluster.drain)
        yield cluster


def _configure(folder):
    folder.chmod(0o755)  # munged insists that anyone can reach its socket
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = [each.getsockname()[1] for each in (first, second)]
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(
        _CONFIG.format(folder=folder, host=host, ports=ports, user=getpass.getuser())
    )
    # Slurm wants a device file for each GPU, and never opens it.
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
    (folder / "munge.key").touch(mode=0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    for name in ("state", "spool"):
        (folder / name).mkdir()
    return Cluster(folder)


def _wait(condition):
    deadline = time.monotonic() + _TIME_TO_START
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return holds
