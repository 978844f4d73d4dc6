import sys
from pathlib import Path

import pytest

from tests.report.records import Record, report

KEY = "bm90LWZvci10aGUtZm9ydW0"


def test_a_supervised_run_as_a_page_and_as_a_post(user_with, visit):
    user = user_with(max_batch=8, from_epoch=2)
    experiment = user.stage.write_experiment("yolo_v4_tiny", batch=16)
    spec = user.stage.host_path(experiment.spec)
    spec.write_text(f"# kept in {user.stage.home}/specs, for the key {KEY}\n{spec.read_text()}")
    assert user.run(*experiment.words, "-k", KEY).returncode == 0
    run = user.show()

    path = Path(user.run("report").stdout.decode().strip())
    assert path == user.stage.folder / f"taorun-{run['id']}.html"
    page = visit(path.read_text(encoding="utf-8"))
    assert page.locator(".headline").first.inner_text() == "Yes, on attempt 2"
    assert page.locator(".wide .metric use").count() == 3
    assert "batch_size_per_gpu: 8" in page.locator(".diff .good").first.inner_text()
    assert "Ran out of GPU memory" in page.inner_text(".evidence")
    assert run["model"] in page.inner_text("main")

    post = user.run("report", "--markdown").stdout.decode()
    for wanted in ("**Hardware:**", "**Driver:**", "`yolo_v4_tiny`", '-k "$KEY"', "Ran out of GPU memory"):
        assert wanted in post
    assert "# kept in ~/specs, for the key <KEY>" in post
    assert KEY not in post + page.content()
    assert str(user.stage.home) not in post


def test_the_post_names_the_machine(tmp_path):
    machine = {"gpus": ["Tesla T4", "Tesla T4"], "driver": "535.104", "launcher": "5.5.1", "image": None}
    Record().write("machine_seen", machine=machine)
    assert report("--markdown", "-o", "post.md", cwd=tmp_path, LC_ALL="C").returncode == 0
    post = (tmp_path / "post.md").read_text(encoding="utf-8")
    for fact in ("Hardware:** `2 x Tesla T4`", "Driver:** `535.104`", "`5.5.1`", "container:** unknown"):
        assert fact in post


def test_only_a_report_or_a_named_file_is_overwritten(tmp_path):
    path = tmp_path / f"taorun-{Record().id}.html"
    path.write_text("my notes")
    refused = report(cwd=tmp_path)
    assert (refused.returncode, path.read_text()) == (2, "my notes")
    assert "is not a taorun report" in refused.stderr
    assert report("-o", path, cwd=tmp_path).returncode == 0
    assert report(cwd=tmp_path).returncode == 0
    assert "taorun was killed" in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["nothing"], '"nothing"'),
        (["-o", "."], "Is a directory"),
        (["-o", "missing/page.html"], "No such file"),
        (["--pdf"], "--pdf"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, words, complaint):
    Record()
    refused = report(*words, cwd=tmp_path)
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)
    assert complaint in refused.stderr


def test_without_matplotlib_the_page_says_how_to_get_plots(tmp_path):
    Record().start().train().finish()
    program = "import sys; sys.modules['matplotlib'] = None; from taorun.cli import main; sys.exit(main())"
    made = report("-o", "-", cwd=tmp_path, command=[sys.executable, "-c", program])
    assert made.returncode == 0
    assert "Yes, on attempt 1" in made.stdout and "<svg" not in made.stdout
    assert ".[report]" in made.stdout and ".[report]" in made.stderr


def test_neither_deleted_files_nor_a_matplotlibrc_get_in_the_way(tmp_path):
    record = Record().start().train().fail().start().end("cancelled")
    for kept in record.folder.glob("[12].*"):
        kept.unlink()
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\n")
    made = report("-o", "-", cwd=tmp_path)
    assert "Training loss</text>" in made.stdout
    assert f"taorun resume {record.id}" in made.stdout


def test_a_real_sweep_by_its_file(user_with, visit):
    user = user_with("container")
    command = " ".join([*user.stage.write_experiment("yolo_v4_tiny").words, "-k", KEY])
    (user.stage.folder / "grid.toml").write_text(f'command = "{command}"\n[grid]\nepochs = [1, 3]\n')
    swept = user.run("sweep", "grid.toml")
    assert swept.returncode == 0, swept.stderr

    page = visit(user.run("report", "-o", "-", "grid.toml").stdout.decode())
    headlines = ["Yes, 2 of 2 trials", "Only what you swept", "Trial 2 is best"]
    assert page.locator(".headline").all_inner_texts() == headlines
    assert page.locator("tbody td:nth-child(4)").all_inner_texts() == ["3", "1"]
    assert page.locator(".trial use").count() == 2
    post = user.run("report", "--markdown", "grid.toml").stdout.decode()
    assert "| `1` | `2` | `3` |" in post
    assert KEY not in post + page.content()

    best = page.locator(".best td").last.inner_text()
    assert b"Yes, on attempt 1" in user.run("report", "--markdown", best[:6]).stdout


def test_a_damaged_sweep_is_named_and_hides_no_run(user_with):
    user = user_with("container")
    user.run("--name", "cars", *user.stage.write_experiment("ssd", epochs=1).words)
    folder = user.records / "sweeps" / "0badf00d"
    folder.mkdir(parents=True)
    (folder / "journal.jsonl").write_text('{"event": "sweep_started", "format": 1, "time": "2026"}')
    refused = user.run("report", "0badf00d")
    assert (refused.returncode, f"cannot read the record in {folder}" in refused.stderr) == (2, True)
    assert user.run("report", "--markdown", "cars").returncode == 0
