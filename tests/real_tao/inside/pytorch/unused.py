"""Heavy packages that TAO imports. They are left empty, but for the few functions that a training calls."""

import functools
import math
from types import SimpleNamespace

import empty_modules

EXPORT = ["eff", "modelopt", "onnx", "onnx_graphsurgeon", "onnxsim"]
OTHER_MODELS = ["fairscale", "natten", "open_clip", "sam3", "transformers"]
OTHER_FORMATS = ["h5py", "lmdb", "ruamel", "safetensors"]
TOOLS = ["matplotlib", "memoizer", "pytest", "wandb"]


def leave_empty():
    empty_modules.install(EXPORT + OTHER_MODELS + OTHER_FORMATS + TOOLS)
    # nvidia-eff has no wheel for this Python, so TAO takes its path for a key but encrypts nothing.
    _provide("eff.codec", get_random_encryption=lambda: "none", encrypt_stream=_copy, decrypt_stream=_copy)
    _provide("memoizer", memoize=functools.cache)
    _provide("pytest", mark=SimpleNamespace(skip=lambda reason: lambda function: function))
    _provide("fairscale.nn", auto_wrap=lambda module: module)  # it shards over several GPUs
    _provide("transformers.optimization", get_cosine_schedule_with_warmup=_cosine_schedule)


def _provide(name, **functions):
    empty_modules.after_import(name, lambda module: vars(module).update(functions))


def _copy(input_stream, output_stream, **_):
    output_stream.write(input_stream.read())


def _cosine_schedule(optimizer, num_warmup_steps, num_training_steps):
    """A LambdaLR, as in transformers: a checkpoint restores its step count but not its length."""
    from torch.optim.lr_scheduler import LambdaLR

    def factor(step):
        if step < num_warmup_steps:
            return step / num_warmup_steps
        progress = (step - num_warmup_steps) / max(1, num_training_steps - num_warmup_steps)
        return (1 + math.cos(math.pi * progress)) / 2

    return LambdaLR(optimizer, factor)
