"""Raises the planned fault in classification_tf2's training loop, by its spec and its overrides."""

import re
import sys
from pathlib import Path

import keras_faults


def install(keras):
    folder, name = (sys.argv[sys.argv.index(flag) + 1] for flag in ("--config-path", "--config-name"))
    settings = " ".join([Path(folder, name).read_text(), *sys.argv])
    batch = int(re.findall(r"batch_size_per_gpu[:=] *(\d+)", settings)[-1])
    rate = float(re.findall(r"learning_rate[:=] *(\S+)", settings)[-1])
    keras_faults.install(keras.callbacks.CallbackList, "on_train_batch_begin", batch, rate)
