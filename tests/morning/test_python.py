"""Last night's runs in a notebook."""

import subprocess
import sys

import pandas
import psutil
import pytest

import taorun
from tests.report.records import Record
from tests.sweeps.sweeping import wait_until


def test_the_runs_and_a_history_make_tables():
    Record("a", name="=first").start().epochs(0.2, 0.4).finish()
    Record("b").start().fail().end("gave_up")
    Record("c", action="export").start().finish()

    table = pandas.DataFrame(taorun.runs()).set_index("id")
    assert sorted(table.index) == ["a", "b"] and len(taorun.runs(all=True)) == 3
    assert (table.score.idxmax(), table.name["a"], table.kind["b"]) == ("a", "=first", "gpu_oom")
    assert {"id", *table} == set(taorun.RunRow.__annotations__)

    run = taorun.load("=first")
    assert (run.id, run.metric.last, run.history[1].score) == ("a", 0.4, 0.4)
    curve = pandas.DataFrame(run.history)
    assert curve[["epoch", "loss", "score"]].to_numpy().tolist() == [[1, 1.0, 0.2], [2, 0.5, 0.4]]
    assert set(curve) == set(type(run.history[0]).__annotations__)


@pytest.mark.parametrize(
    "call, said",
    [
        (lambda: taorun.load("nothing"), "no run has"),
        (lambda: taorun.load(7), "as text"),
        (lambda: taorun.load_sweep("nothing"), "no sweep has"),
        (lambda: taorun.run("ssd train", detach=True, on_event=print), "cannot call back"),
        (lambda: taorun.run("nothing train", detach=True), "is on PATH"),
    ],
)
def test_bad_usage_raises(call, said):
    with pytest.raises(taorun.UsageError, match=said):
        call()


@pytest.mark.parametrize(
    "start, load",
    [("run({!r}", taorun.load), ("sweep(dict(command={!r}, grid=dict(epochs=[1]))", taorun.load_sweep)],
)
def test_a_detached_job_survives_its_caller_and_all_of_its_children(user_with, monkeypatch, start, load):
    user = user_with("container")
    monkeypatch.setenv("TAORUN_HOME", str(user.records))
    go = user.stage.folder / "go"
    user.write_program("ssd", f"while not os.path.exists('{go}'): time.sleep(0.05)\nstep()")
    call = start.format(user.stage.write_experiment("ssd").words)
    program = f"import taorun; it = taorun.{call}, detach=True); print(it.id, it.outcome); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, "-uc", program], env=user.env, text=True, **pipes) as kernel:
        started = next(line.split()[0] for line in kernel.stdout if line.endswith(" running\n"))
        for process in [*kernel.children(recursive=True), kernel]:
            process.kill()
    go.touch()

    wait_until(lambda: load(started).outcome != "running")
    assert load(started).outcome == "succeeded"
