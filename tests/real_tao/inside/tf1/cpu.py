"""Lets TAO's TensorFlow 1 networks, which put channels first, train on a CPU."""

import ctypes
import inspect
from pathlib import Path

# The CPU's kernels refuse NCHW. For each, the argument that is the feature map.
_IMAGE_OPS = {
    "avg_pool": "value",
    "bias_add": "value",  # it takes NCHW, but ssd then turns NaN on its second step
    "conv2d": "input",
    "conv2d_backprop_input": "out_backprop",
    "depthwise_conv2d_native": "input",
    "fused_batch_norm_v3": "x",
    "max_pool": "input",
}
_TO_NHWC, _TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def install(keras):
    import tensorflow.compat.v1 as tf
    from tensorflow.python.ops import gen_nn_ops

    # detectnet_v2's own ops have CPU kernels, but link against the CUDA runtime.
    runtime = Path(keras.__file__).parents[1] / "nvidia/cuda_runtime/lib/libcudart.so.11.0"
    ctypes.CDLL(str(runtime), ctypes.RTLD_GLOBAL)
    for name, image in _IMAGE_OPS.items():
        setattr(gen_nn_ops, name, _with_channels_last(tf, getattr(gen_nn_ops, name), image))
    _skip_graph_optimizer(tf)


def _with_channels_last(tf, op, image):
    signature = inspect.signature(op)

    def transposed(*args, **options):
        given = signature.bind(*args, **options).arguments
        if given.get("data_format") not in ("NCHW", b"NCHW"):
            return op(*args, **options)
        given["data_format"] = "NHWC"
        given[image] = tf.transpose(given[image], _TO_NHWC)
        for name in {"strides", "ksize", "dilations"} & set(given):
            given[name] = [given[name][axis] for axis in _TO_NHWC]
        if "input_sizes" in given:
            given["input_sizes"] = tf.stack([given["input_sizes"][axis] for axis in _TO_NHWC])
        result = op(**given)
        if isinstance(result, tuple):
            return (tf.transpose(result[0], _TO_NCHW), *result[1:])
        return tf.transpose(result, _TO_NCHW)

    return transposed


def _skip_graph_optimizer(tf):
    """It takes longer than a tiny training."""
    base = tf.Session.__mro__[1]
    start = base.__init__

    def start_plainly(self, target="", graph=None, config=None):
        config = config or tf.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
        start(self, target, graph, config)

    base.__init__ = start_plainly
