"""What TAO does without taorun, and so what the supervised tests take for granted."""

import socket
import subprocess

import pytest

from tests.real_tao import backend
from tests.real_tao.pose_job import TIMEOUT, epochs_trained

pytestmark = pytest.mark.real_tao


def test_runs_out_of_memory_in_the_second_epoch_and_resumes_with_a_smaller_batch(pose_job):
    pose_job.run_out_of_memory(above=8)
    assert pose_job.run(supervised=False) == 1
    assert "torch.OutOfMemoryError: CUDA out of memory" in pose_job.output
    assert epochs_trained(pose_job.output) == {0, 1}

    assert pose_job.run("dataset.batch_size=8", supervised=False) == 0, pose_job.output
    assert "Setting resume checkpoint to" in pose_job.output
    assert max(epochs_trained(pose_job.output)) == 2
    assert 0 not in epochs_trained(pose_job.output)


def test_calls_a_terminated_trainer_a_pass(pose_job):
    process = pose_job.start("train.num_epochs=1000", supervised=False)
    pose_job.wait_for_trainer(process).terminate()
    assert process.wait(TIMEOUT) == 0
    assert "Received SIGTERM" in pose_job.output
    assert "Execution status: PASS" in pose_job.output


def test_cannot_open_a_connection(pose_job):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.socket().connect({server.getsockname()})"
        result = subprocess.run([backend.PYTHON, "-c", connect], capture_output=True, text=True)
    assert "the tests allow no network" in result.stderr
