"""Faults for the real trainer: a GPU that is too small, and a rate that is too high."""

import os

import torch
from pytorch_lightning import Callback

# The wording of PyTorch's CUDA allocator.
OUT_OF_MEMORY = (
    "CUDA out of memory. Tried to allocate 512.00 MiB. GPU 0 has a total capacity of 10.75 GiB of which "
    "301.56 MiB is free. Including non-PyTorch memory, this process has 10.45 GiB memory in use. Of the "
    "allocated memory 10.02 GiB is allocated by PyTorch, and 118.44 MiB is reserved by PyTorch but "
    "unallocated. If reserved but unallocated memory is large try setting "
    "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to avoid fragmentation.  See documentation for "
    "Memory Management  (https://pytorch.org/docs/stable/notes/cuda.html#environment-variables)"
)


class SmallGpu(Callback):
    """Spares the first epoch, so that there is a checkpoint to resume from."""

    def __init__(self, largest_batch):
        self.largest_batch = largest_batch

    def on_train_batch_start(self, trainer, module, batch, batch_index):
        samples, _labels = batch
        if trainer.current_epoch > 0 and len(samples) > self.largest_batch:
            raise torch.OutOfMemoryError(OUT_OF_MEMORY)


class Unstable(Callback):
    """Goes by the rate that the optimizer really has, which need not be the spec's."""

    def __init__(self, highest_rate):
        self.highest_rate = highest_rate

    def on_train_batch_start(self, trainer, module, batch, batch_index):
        if trainer.current_epoch > 1 and trainer.optimizers[0].param_groups[0]["lr"] > self.highest_rate:
            batch[0].fill_(float("nan"))


def callbacks():
    faults = {"REAL_TAO_LARGEST_BATCH": SmallGpu, "REAL_TAO_HIGHEST_RATE": Unstable}
    return [fault(float(os.environ[name])) for name, fault in faults.items() if name in os.environ]
