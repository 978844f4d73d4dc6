import pytest

from tests.diagnose.helpers import OOM, TRACEBACK, scan, steps

TRAINED = "Epoch 1/2\n" + steps(1, 9)
DONE = "Training finished successfully.\n"
PASS = "Execution status: PASS\n"
BUG = TRACEBACK + "TypeError: bad operand\n"
NCCL = "RuntimeError: NCCL error: unhandled system error\n"
POOL = "failed to allocate 9G from device: CUDA_ERROR_OUT_OF_MEMORY\n"
AT_EXIT = "Exception ignored in: <function close>\n" + TRACEBACK + "FileNotFoundError: /tmp/a\n"
TELEMETRY = TRACEBACK + '  File "/tao/telemetry/send.py", line 1, in send\nOSError: no route\n'
CLEAN_UP = TRACEBACK + "FileNotFoundError: [Errno 2] No such file or directory: '/tmp/pymp-1'\n"
EVALUATED = "Time taken to run iva.detectnet_v2.scripts.evaluate:main: 0:00:09.\n"
FAIL, OWN_EXIT = "Execution status: FAIL\n", "Training was interrupted\n"
WORKER_DIED = "RuntimeError: DataLoader worker (pid(s) 7) exited unexpectedly\n"
KILLED = "Command completed with return code -9\n"
LAST_EPOCH = "Epoch 2/2\n" + steps(1, 9, of=9)

# output, exit status -> the kind of failure, or "verified", "succeeded" (unverified), "just ends"
CASES = {
    "a success line": (TRAINED + DONE, 0, "verified"),
    "the last epoch": (LAST_EPOCH, None, "verified"),
    "early stopping": (TRAINED + "Epoch 00001: early stopping\n", None, "verified"),
    "status 0 alone": (TRAINED, 0, "succeeded"),
    "no output": ("", 0, "succeeded"),
    "cut off": (TRAINED, None, "just ends"),
    "cut off in the last epoch": ("Epoch 2/2\n" + steps(1, 8, of=9), None, "just ends"),
    "PASS alone proves nothing": (TRAINED + PASS, None, "just ends"),
    "an evaluation within training": (TRAINED + "Evaluation finished successfully.\n", None, "just ends"),
    "another command": ("Export finished successfully.\n", 0, "verified"),
    "a second run, cut off": (TRAINED + DONE + TRAINED, None, "just ends"),
    "a second command fails": (TRAINED + DONE + BUG, None, "unknown"),
    "FAIL with status 0": (TRAINED + DONE + "Execution status: FAIL\n", 0, "unknown"),
    "NaN, then success lines": (TRAINED + steps(10, 99, "nan") + DONE + PASS, 0, "nan_loss"),
    "NaN, then recovery": (steps(1, 2, "nan") + steps(3, 4) + DONE, 0, "verified"),
    "SIGTERM, a last step, PASS": (
        TRAINED + "Received SIGTERM: 15\n" + steps(10, 10) + PASS,
        0,
        "interrupted",
    ),
    "a bad status despite success": (TRAINED + DONE, 1, "unknown"),
    "SIGKILL": (TRAINED + POOL, 137, "host_oom"),
    "SIGKILL after a cause": (OOM, 137, "gpu_oom"),
    "SIGKILL after a bug": (BUG, 137, "unknown"),
    "SIGILL": ("", 132, "cpu_no_avx"),
    "SIGTERM": (TRAINED, 143, "interrupted"),
    "an alarm survived": (OOM + TRAINED, 0, "succeeded"),
    "an alarm survived long before a crash": (OOM + TRAINED + "Segmentation fault\n", 139, "unknown"),
    "an alarm survived shortly before a bug": (OOM + steps(1, 2) + BUG, 1, "unknown"),
    "an alarm survived, then for real": (OOM + TRAINED + OOM, 1, "gpu_oom"),
    "other ranks print on": (TRAINED + OOM + steps(10, 11) + NCCL, 1, "gpu_oom"),
    "fallout printed first": (NCCL + OOM, 1, "gpu_oom"),
    "fallout of a bug": (BUG + NCCL, 1, "unknown"),
    "a bug in the clean-up": (NCCL + BUG, 1, "nccl_error"),
    "the other ranks are interrupted": (NCCL + "Received SIGTERM: 15\n", 1, "nccl_error"),
    "errors after an interrupt": ("KeyboardInterrupt\nFileNotFoundError: /tmp/a\n", 1, "interrupted"),
    "a hint explains a crash": (POOL + "Segmentation fault\n", 139, "gpu_oom"),
    "a hint does not explain a bug": (POOL + BUG, 1, "unknown"),
    "a hint alone": (POOL, None, "just ends"),
    "a traceback at exit": (LAST_EPOCH + AT_EXIT, None, "verified"),
    "a failure after an ignored traceback": (AT_EXIT + OOM, 1, "gpu_oom"),
    "a telemetry traceback": (LAST_EPOCH + TELEMETRY, 0, "verified"),
    "a caught traceback": (BUG + "Evaluation finished successfully.\n", 0, "verified"),
    "a traceback, then PASS": (BUG + PASS, 0, "unknown"),
    "a clean-up error before the success line": (LAST_EPOCH + CLEAN_UP + DONE + PASS, 0, "verified"),
    "and after it": (LAST_EPOCH + DONE + CLEAN_UP + PASS, None, "verified"),
    "and with no PASS": (LAST_EPOCH + DONE + CLEAN_UP, None, "verified"),
    "a later command runs out of memory": (LAST_EPOCH + DONE + OOM, None, "gpu_oom"),
    "and with no such line": (LAST_EPOCH + CLEAN_UP, 0, "verified"),
    "the same error in mid-training": (TRAINED + CLEAN_UP, 0, "missing_file"),
    "the same error, and a bad status": (LAST_EPOCH + CLEAN_UP, 1, "missing_file"),
    "the last validation runs out of memory": (LAST_EPOCH + OOM, 0, "gpu_oom"),
    "a fault at the interpreter's exit": (LAST_EPOCH + DONE + NCCL + OOM, 0, "verified"),
    "an earlier command's success excuses nothing": (EVALUATED + BUG, 0, "unknown"),
    "nor does it end a training": (EVALUATED + steps(1, 1), None, "just ends"),
    "nor does a later one's": (TRAINED + EVALUATED, None, "just ends"),
    "a straggler after FAIL": (TRAINED + OOM + FAIL + steps(10, 10), 0, "gpu_oom"),
    "a straggler after a cause": (TRAINED + OOM + steps(10, 12), 0, "gpu_oom"),
    "a straggler takes the last step": ("Epoch 2/2\n" + OOM + FAIL + steps(9, 9, of=9), 0, "gpu_oom"),
    "an earlier command's FAIL": (FAIL + steps(1, 2) + DONE, 0, "verified"),
    "TAO exits by itself": (OWN_EXIT + PASS, 0, "wrong_key"),
    "and says why": ("Experiment Spec Setting Error: width should % 16\n" + OWN_EXIT + PASS, 0, "spec_error"),
    "Ctrl-C at start-up": ("Command was interrupted.\n" + PASS + OWN_EXIT, 0, "interrupted"),
    "SIGINT in training": (TRAINED + OWN_EXIT + PASS, 0, "interrupted"),
    "a loader's worker dies": (TRACEBACK + WORKER_DIED, 1, "host_oom"),
    "of a segfault": (
        "ERROR: Unexpected segmentation fault encountered in worker.\n" + WORKER_DIED,
        1,
        "unknown",
    ),
    "rank 0 is killed for another's error": ("[rank1]: RuntimeError: shapes differ\n" + KILLED, 1, "unknown"),
}


@pytest.mark.parametrize("chunk", [None, 1])
@pytest.mark.parametrize(("output", "status", "expected"), CASES.values(), ids=CASES)
def test_verdict(output, status, expected, chunk):
    diagnosis = scan(output, chunk).diagnose(status)
    success = "verified" if diagnosis.verified else "succeeded"
    assert {"failed": diagnosis.kind, "unknown": "just ends", "succeeded": success}[
        diagnosis.outcome
    ] == expected


def test_evidence_from_elsewhere_verifies_but_excuses_no_cause():
    assert scan(TRAINED).diagnose(finished=True).verified
    assert scan(TRAINED + steps(10, 11, "nan")).diagnose(0, finished=True).kind == "nan_loss"


@pytest.mark.parametrize(
    ("output", "line", "text"),
    [
        (BUG + "Execution status: FAIL\n", 4, "TypeError: bad operand"),
        ("loading\nengine: fatal flaw\nbye\n[INFO] Stopping container.\n", 2, "engine: fatal flaw"),
        ("\n\nno idea", 3, "no idea"),
    ],
)
def test_an_unknown_failure_quotes_its_last_errors(output, line, text):
    assert [(each.line, each.text) for each in scan(output).diagnose(1).evidence] == [(line, text)]


@pytest.mark.parametrize(
    ("output", "phase"),
    [
        (OOM, "startup"),
        (TRAINED + OOM, "training"),
        (TRAINED + "[MaskRCNN] INFO    :     Start evaluation cycle 01\n" + OOM, "validation"),
        (TRAINED + "[MaskRCNN] INFO    : Running inference on batch 003/125... -\n" + OOM, "validation"),
        (TRAINED + "Producing predictions:  20%|##   | 1/5 [00:01<00:04]" + OOM, "validation"),
        (TRAINED + "Producing predictions: 100%|#####| 5/5 [00:05<00:00]\n" + OOM, "training"),
        (TRAINED + OOM + '  File "model.py", line 9, in validation_step\n', "validation"),
    ],
)
def test_phase(output, phase):
    assert scan(output).diagnose(1).phase == phase
