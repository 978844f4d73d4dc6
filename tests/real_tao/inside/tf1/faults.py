"""Raises the planned fault in the training loops of the TensorFlow 1 networks, by the spec that they read."""

import math
import os
import re
import sys
import zlib
from pathlib import Path

import keras_faults
import tensorflow.compat.v1 as tf

_FLAG = next(index for index, word in enumerate(sys.argv) if word.startswith("--experiment_spec"))
SPEC = Path(sys.argv[_FLAG + 1]).read_text("utf-8")
BATCH = int(re.search(r"\bbatch_?size(?:_per_gpu)?: *(\d+)", SPEC)[1])
RATE = max(map(float, re.findall(r"(?:learning_rate|base_lr): *(\S+)", SPEC)))
IMAGES = 12 if "validation_fold" in SPEC else 16


def install(keras):
    keras_faults.install(keras.callbacks.CallbackList, "on_batch_begin", BATCH, RATE)
    keras_faults.before(tf.train.MonitoredSession.__mro__[1], "run", _begin_session_step)
    if os.environ.get("TARGET_LOG"):
        keras_faults.before(keras.Model, "train_on_batch", lambda _, images, targets: _log(targets))
        keras_faults.before(keras.callbacks.CallbackList, "on_epoch_begin", _log_next_record)


def _log_next_record(callbacks, *_):
    """With TFRecords the targets are part of the graph, and fetching them takes a batch."""
    targets = callbacks.callbacks[0].model.targets[0]
    if targets.op.type != "Placeholder":
        _log(sys.modules["keras"].backend.get_session().run(targets))


def _log(targets):
    """Adds a digest of what a step is to learn to the file TARGET_LOG."""
    with Path(os.environ["TARGET_LOG"]).open("a") as log:
        print(zlib.crc32(targets.tobytes()), file=log)


def _begin_session_step(monitored, *_):
    """detectnet_v2 and unet count steps, not epochs."""
    session, weights = monitored._tf_sess(), monitored.graph.get_collection("trainable_variables")
    if not monitored.graph.get_collection("train_op"):
        return
    done, index = divmod(
        int(session.run(tf.train.get_global_step(monitored.graph))), math.ceil(IMAGES / BATCH)
    )

    def spoil_weights():
        for weight in weights:
            weight.load(session.run(weight) * math.nan, session)

    # detectnet_v2's two. A model that it loaded on the way leaves earlier ones in the graph.
    kernels = [each for each in weights if re.match(r"output_\w+/kernel", each.name)][-2:]
    heads = [float(session.run(each).sum()) for each in kernels]
    keras_faults.take_step(done + 1, index, BATCH, RATE, spoil_weights, heads=heads)
