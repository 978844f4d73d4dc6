"""Switches of TensorFlow and NCCL, which leave the experiment as it is."""

import re
from collections.abc import Iterator

from taorun.plan import Plan
from taorun.retry.remedy import Switch
from taorun.tao.job import Job
from taorun.tao.settings import Edit

_AUTO_JIT = re.compile(r"--tf_xla_auto_jit=(\S+)")


class XlaOff(Switch):
    """Turns XLA off, in the spec and in `TF_XLA_FLAGS`. Same results."""

    name = "xla"
    title = "XLA off"

    def is_needed(self, job: Job) -> bool:
        return any(self.switch(job))

    def switch(self, job: Job) -> Iterator[Edit]:
        if job.network.xla and job.is_true(job.network.xla):
            yield job.edit(job.network.xla, False)
        flags = job.site.env.get("TF_XLA_FLAGS", "")
        if ["0", *_AUTO_JIT.findall(flags)][-1] not in ("0", "-1"):
            # TensorFlow stops reading at the first word without a dash, so this goes first.
            others = _AUTO_JIT.sub("", flags).split()
            yield job.env_edit("TF_XLA_FLAGS", " ".join(["--tf_xla_auto_jit=-1", *others]))

    def obstacle(self, job: Job) -> str | None:
        return job.trouble if job.network.xla and not self.is_needed(job) else None


class MemoryGrowth(Switch):
    """Sets `TF_FORCE_GPU_ALLOW_GROWTH=true`, where the job's environment turns it off. Same results."""

    name = "growth"
    title = "GPU memory growth"

    def is_needed(self, job: Job) -> bool:
        # Every TensorFlow network turns growth on, but the variable overrules it.
        growth = job.site.env.get("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        return growth.lower() != "true" and job.network.framework != "pytorch"

    def switch(self, job: Job) -> Iterator[Edit]:
        yield job.env_edit("TF_FORCE_GPU_ALLOW_GROWTH", "true")

    def obstacle(self, job: Job) -> str | None:
        return job.site.trouble


class PeerToPeerOff(Switch):
    """Sets `NCCL_P2P_DISABLE=1`. Same results."""

    name = "nccl"
    title = "NCCL without peer-to-peer"

    def is_needed(self, job: Job) -> bool:
        return job.site.env.get("NCCL_P2P_DISABLE", "0") == "0"

    def is_open(self, job: Job, plan: Plan) -> bool:
        return len(plan.gpus) > 1 and super().is_open(job, plan)

    def switch(self, job: Job) -> Iterator[Edit]:
        yield job.env_edit("NCCL_P2P_DISABLE", "1")

    def obstacle(self, job: Job) -> str | None:
        return job.site.trouble
