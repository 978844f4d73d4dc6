"""Horovod for one rank, which has nothing to exchange. TAO's TensorFlow networks cannot do without it."""

import importlib
import types

import empty_modules


def install(keras_name):
    for name in ("horovod.keras", "horovod.tensorflow", "horovod.tensorflow.keras"):
        empty_modules.after_import(name, lambda module: _fill(module, keras_name))


def _fill(module, keras_name):
    import tensorflow.compat.v1 as tf

    def callback(*_args, **_options):
        return importlib.import_module(keras_name).callbacks.Callback()

    class Hook(tf.train.SessionRunHook):
        def __init__(self, *_args, **_options):
            pass

    module.rank = module.local_rank = lambda: 0
    module.size = module.local_size = lambda: 1
    module.allreduce = module.broadcast = module.DistributedOptimizer = lambda value, *_args, **_options: (
        value
    )
    module.broadcast_global_variables = lambda *_args: tf.no_op()
    module.BroadcastGlobalVariablesHook = Hook
    module.callbacks = types.SimpleNamespace(
        BroadcastGlobalVariablesCallback=callback, MetricAverageCallback=callback
    )
