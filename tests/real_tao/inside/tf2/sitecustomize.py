"""Loaded at the start of the TensorFlow 2 backend's Python."""

import shutil
import sys
import tempfile
import types

import empty_modules
import no_network  # noqa: F401
import solo_horovod

# The entry point imports the script of every action, and nvidia-tao-core imports its cloud clients.
empty_modules.install(
    [
        *("Crypto", "bson", "clearml", "cryptography", "dicomweb_client", "eff", "eff_tao_encryption"),
        *("filelock", "horovod", "jsonschema", "jwt", "kubernetes", "libcloud", "mpi4py", "ngcbase"),
        *("ngcsdk", "numba", "nvidia", "onnx", "onnx_graphsurgeon", "onnxruntime", "orjson", "pycocotools"),
        *("pycuda", "pydicom", "pymongo", "requests_toolbelt", "ruamel", "tensorflow_quantization"),
        *("tensorrt", "tf2onnx", "timeloop", "toml", "validators", "wandb"),
    ]
)


def _keep_archives_plain(eff):
    """nvidia-eff has no wheel for this Python, so a checkpoint stays the zip that TAO would encrypt."""

    def save(save_path, artifact, **_):
        shutil.copy(artifact, save_path)

    def restore(restore_path, **_):
        copy = shutil.copy(restore_path, tempfile.mkdtemp())  # TAO removes it
        return types.SimpleNamespace(get_handle=lambda: copy)

    eff.File = lambda filepath, **_: filepath
    eff.Archive = types.SimpleNamespace(save_artifact=save, restore_artifact=restore)


def _add_faults(keras):
    if sys.argv[0].endswith("train.py"):
        import faults

        faults.install(keras)


empty_modules.after_import("eff.core", _keep_archives_plain)
empty_modules.after_import("tf_keras", _add_faults)
solo_horovod.install("tf_keras")
