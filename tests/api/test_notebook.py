"""In a real Jupyter kernel."""

import shlex
import signal
import threading

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from tests.sweeps.sweeping import EXAMPLES, wait_until
from tests.user import PATIENCE


def client_for(notebook, user, **settings):
    resources = {"metadata": {"path": str(user.stage.folder)}}
    return NotebookClient(notebook, timeout=PATIENCE, kernel_name="python3", resources=resources, **settings)


def shown(cell):
    return "".join(
        output.get("text") or output.get("data", {}).get("text/plain", "") for output in cell.outputs
    )


def test_the_example(user_with):
    user = user_with(max_batch=8)
    user.stage.write_experiment("yolo_v4_tiny", epochs=1)
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", as_version=4)

    client_for(notebook, user).execute(env=user.env)

    _, shell, python, _, sweep, runs, history = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert "Epoch 1/1" in shown(shell) and "finished on attempt 2" in shown(shell)
    assert "Epoch 1/1" in shown(python)
    assert python.outputs[-1].data["text/plain"].startswith("yolo_v4_tiny finished on attempt 1")
    assert sweep.outputs[-1].data["text/plain"].count("finished") == 2
    assert shown(runs).count("succeeded") == 4 and "epochs_trained" in shown(history)


def test_the_extension_supervises_tao_lines_as_they_stand(user_with):
    user = user_with(max_batch=8)
    experiment = user.stage.write_experiment("yolo_v4_tiny", epochs=1)
    cells = [
        f"%load_ext taorun\n%env SPEC={experiment.spec}\n%env RESULTS={experiment.results}",
        "!tao model yolo_v4_tiny train -e $SPEC \\\n    -r $RESULTS\nprint('status', _exit_code)",
        "!tao info",
        "%unload_ext taorun\n!tao model yolo_v4_tiny train -e $SPEC -r $RESULTS-2",
    ]
    notebook = new_notebook(cells=list(map(new_code_cell, cells)))

    client_for(notebook, user).execute(env=user.env)

    _, trained, info, unloaded = map(shown, notebook.cells)
    assert "finished on attempt 2" in trained and "status 0" in trained
    assert "toolkit_version" in info and "FAIL" in unloaded and "taorun" not in info + unloaded
    assert user.settings("batch") == [16, 8, 16]


@pytest.mark.parametrize(
    "cell", ["%load_ext taorun\n!tao model {}", "!taorun {}", "import taorun; taorun.run({!r})"]
)
def test_an_interrupt_ends_the_job_and_its_container(user_with, cell):
    user = user_with(seconds_per_step=60)
    source = cell.format(shlex.join(user.stage.write_experiment("ssd").words))
    # As slow to stop a container as the real client may be, and slower than the kernel is patient.
    docker = user.stage.bin / "docker"
    docker.rename(user.stage.bin / "fast-docker")
    docker.write_text('#!/bin/sh\ncase $1 in stop | kill) sleep 2 ;; esac\nexec fast-docker "$@"\n')
    docker.chmod(0o755)
    notebook = new_notebook(cells=[new_code_cell(source)])
    client = client_for(notebook, user, allow_errors=True)

    def interrupt():
        wait_until(user.stage.running_jobs)
        client.km.provisioner.process.send_signal(signal.SIGINT)

    with client.setup_kernel(env=user.env):
        threading.Thread(target=interrupt, daemon=True).start()
        client.execute_cell(notebook.cells[0], 0)
        if "import" in cell:
            assert notebook.cells[0].outputs[-1].ename == "KeyboardInterrupt"
        else:  # the kernel does not wait for a shell command
            wait_until(lambda: user.show()["outcome"] != "running")
        assert user.show()["outcome"] == "cancelled"
        assert (user.stage.running_containers(), user.stage.running_jobs()) == ([], [])
