"""How a job dies, in the words of the libraries: the cause, then the fallout."""

import os
import time


class Crash(Exception):
    """`output` is printed as it is. A crash with no `status` is too sudden to reach status.json."""

    def __init__(self, output: str, status: str = "") -> None:
        super().__init__(output)
        self.output = output
        self.status = status


def traceback(error: str) -> str:
    return (
        "Traceback (most recent call last):\n"
        '  File "/opt/stand-in/scripts/train.py", line 1, in <module>\n'
        "    run_experiment()\n"
        f"{error}\n"
    )


def raised(kind: str, message: str) -> Crash:
    return Crash(traceback(f"{kind}: {message}"), message)


def _from_graph(kind: str, code: str, message: str, node: str) -> Crash:
    return raised(
        f"tensorflow.python.framework.errors_impl.{kind}",
        f"2 root error(s) found.\n"
        f"  (0) {code}: {message}\n\t [[{{{{node {node}}}}}]]\n"
        f"  (1) {code}: {message}\n\t [[{{{{node {node}}}}}]]\n"
        "0 successful operations.\n0 derived errors ignored.",
    )


def _signal(name: str, number: int) -> str:
    lines = (
        "*** Process received signal ***",
        f"Signal: {name} ({number})",
        "Signal code:  (-6)",
        "[ 0] /usr/lib/x86_64-linux-gnu/libc.so.6(+0x43090)[0x7f0000043090]",
        "*** End of error message ***",
    )
    return "".join(f"[stand-in:{os.getpid():05d}] {line}\n" for line in lines)


def gpu_oom(batch: int, *, caught_by_tao: bool) -> Crash:
    if caught_by_tao:
        advice = (
            "Ran out of GPU memory, please lower the batch size, use a smaller input resolution, use a "
            "smaller backbone, or enable model parallelism for supported TLT architectures (see TLT "
            "documentation)."
        )
        return Crash(f"{time.strftime('%F %T')},000 [TAO Toolkit] [ERROR] root 1: {advice}\n", advice)
    message = (
        f"OOM when allocating tensor with shape[{batch},256,96,312] and type float on "
        "/job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc"
    )
    return _from_graph("ResourceExhaustedError", "Resource exhausted", message, "block_1a/convolution")


def conv_no_algorithm() -> Crash:
    return _from_graph("NotFoundError", "Not found", "No algorithm worked!", "conv1/convolution")


def cuda_fault() -> Crash:
    source = "tensorflow/core/common_runtime/gpu/gpu_event_mgr.cc:273"
    cause = f"{time.strftime('%F %T')}.000000: F {source}] Unexpected Event status: 1\n"
    return Crash(cause + _signal("Aborted", 6) + "Aborted (core dumped)\n")


def dali_oom() -> Crash:
    cause = (
        "DALI daliShareOutput(&pipe_handle_) failed: Critical error in pipeline:\n"
        "Error when executing GPU operator Slice encountered:\n"
        "Can't allocate 5368709120 bytes on device 0.\n"
        "Current pipeline object is no longer valid."
    )
    error = _from_graph("InternalError", "Internal", cause, "Dali")
    fallout = (
        "terminate called after throwing an instance of 'dali::CUDAError'\n"
        "  what():  CUDA runtime API error cudaErrorIllegalAddress (700):\n"
        "an illegal memory access was encountered\n"
    )
    return Crash(f"{cause}\n{error.output}{fallout}{_signal('Aborted', 6)}", error.status)


def xla_cannot_open(device: int) -> Crash:
    return raised(
        "tensorflow.python.framework.errors_impl.InvalidArgumentError",
        f"device CUDA:{device} not supported by XLA service\n"
        f"\twhile setting up XLA_GPU_JIT device number {device}",
    )


def xla_cannot_compile() -> Crash:
    message = "libdevice not found at ./libdevice.10.bc"
    return _from_graph("InternalError", "Internal", message, "cluster_0_1/xla_compile")


def old_driver() -> Crash:
    return Crash(
        f"{_RULE}An error occurred while trying to map in the address of a function.\n"
        "  Function Name: cuIpcOpenMemHandle_v2\n"
        "  Error string:  /usr/lib/x86_64-linux-gnu/libcuda.so.1: undefined symbol: cuIpcOpenMemHandle_v2\n"
        f"CUDA-aware support is disabled.\n{_RULE}" + _signal("Segmentation fault", 11)
    )


def nccl_error() -> Crash:
    message = "ncclCommInitRank failed: unhandled system error"
    return _from_graph("UnknownError", "Unknown", message, "HorovodBroadcast_0")


def shared_memory() -> Crash:
    return Crash(
        "ERROR: Unexpected bus error encountered in worker. "
        "This might be caused by insufficient shared memory (shm).\n" + _signal("Bus error", 7)
    )


def nan_loss() -> Crash:
    kind = "tensorflow.python.training.basic_session_run_hooks.NanLossDuringTrainingError"
    return raised(kind, "NaN loss during training.")


def unknown() -> Crash:
    return raised("RuntimeError", "the anchor cache went out of step with the box encoder")


_RULE = "-" * 74 + "\n"
MPIRUN_ENDING = (
    f"{_RULE}Primary job  terminated normally, but 1 process returned\n"
    f"a non-zero exit code. Per user-direction, the job has been aborted.\n{_RULE}"
    "mpirun.real detected that one or more processes exited with non-zero status, thus causing\n"
    "the job to be terminated. The first process to do so was:\n\n"
    f"  Process name: [[1,1],0]\n  Exit code:    1\n{_RULE}"
)
