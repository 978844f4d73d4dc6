"""`taorun doctor` on mounts, paths and shared memory."""

import shutil

import pytest

from tests.standin.stage import WORKSPACE


def hydra_job(patient, spec, *overrides):
    (patient.stage.workspace / "spec.yaml").write_text(spec.replace("@", WORKSPACE))
    words = ["dino", "train", "-e", "@/spec.yaml", "results_dir=@/results", *overrides]
    return patient.examine(*(word.replace("@", WORKSPACE) for word in words))


def test_missing_data_is_named_with_its_line_and_host_path(patient):
    experiment = patient.stage.write_experiment("ssd")
    shutil.rmtree(patient.stage.workspace / "data/tfrecords")
    lines = patient.stage.host_path(experiment.spec).read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if "tfrecords_path" in text)

    text = patient.examine(*experiment.words, "-m", f"{WORKSPACE}/gone.hdf5").text("paths", "error")
    assert f"tfrecords_path, line {line})" in text
    assert f"{patient.stage.workspace}/data/tfrecords/kitti_train*" in text
    assert "gone.hdf5 (-m)" in text


def test_a_host_path_is_translated(patient):
    experiment = patient.stage.write_experiment("ssd")
    report = patient.examine(
        "ssd", "train", "-e", str(patient.stage.host_path(experiment.spec)), "-r", "/out"
    )
    assert f"write {experiment.spec}" in report.text("spec", "error")
    assert "is a host path" in report.text("spec", "error")  # supervisor/cause.py looks for these words
    assert "vanish" in report.text("results", "error")


PATHS = {
    "a folder": ("data_dir: @/train2017", [], "ok"),
    "the start of a folder's name": ("data_dir: @/train", [], "error"),
    "a prefix of records": ("tfrecords: @/shard", [], "ok"),
    "a TensorFlow checkpoint": ("checkpoint: @/model.ckpt", [], "ok"),
    "a glob": ("files: @/sh*-0", [], "ok"),
    "an empty glob": ("files: @/*.png", [], "error"),
    "one of a list": ("dirs: [@/train2017, @/gone]", [], "error"),
    "overridden": ("data_dir: @/gone", ["data_dir=@/train2017"], "ok"),
    "overridden in a list": ("sources:\n  - dir: @/gone", ["sources.0.dir=@/train2017"], "ok"),
    "a bad override": ("data_dir: @/train2017", ["+weights=@/gone.pth"], "error"),
    "a reference": ("results_dir: /old\nweights: ${results_dir}/gone.pth", [], "error"),
    "perhaps in the image": ("data_dir: /opt/samples", [], "warning"),
    "a link that only the container can follow": ("data_dir: @/inner", [], "ok"),
    "a link that only the host can follow": ("data_dir: @/outer", [], "error"),
    "a loop of links": ("data_dir: @/loop", [], "error"),
    "a name too long": (f"data_dir: @/{'a' * 300}/b", [], "error"),
    "an output": ("train:\n  results_dir: @/gone\n  log_dir: @/gone", [], None),
    "another action's": ("export:\n  checkpoint: @/gone\ndataset:\n  test_dataset: @/gone", [], None),
    "another task's": ("task: segment\ndataset:\n  classify:\n    csv: @/gone", [], None),
    "switched off": ("model:\n  load_pruned_graph: false\n  pruned_graph_path: @/gone", [], None),
    "placeholders": ("a: ???\nb: /path/to/data\nc: DATADIR/train", [], None),
}


@pytest.mark.parametrize("spec, overrides, worst", PATHS.values(), ids=PATHS)
def test_paths(patient, spec, overrides, worst):
    workspace = patient.stage.workspace
    (workspace / "train2017").mkdir()
    for name in ("shard-0", "model.ckpt.index"):
        (workspace / name).touch()
    links = {"inner": f"{WORKSPACE}/train2017", "outer": workspace / "train2017", "loop": "loop"}
    for name, target in links.items():
        (workspace / name).symlink_to(target)

    report = hydra_job(patient, spec, *overrides)
    assert report.text("spec", "ok")
    assert (
        next((each for each in ("error", "warning", "unknown", "ok") if report.text("paths", each)), None)
        == worst
    )


def test_a_script_may_make_its_data_first(patient):
    experiment = patient.stage.write_experiment("ssd")
    shutil.rmtree(patient.stage.workspace / "data/tfrecords")
    shell, train = [*patient.stage.docker_run(), "bash", "-c"], " ".join(experiment.words)
    assert patient.examine(*shell, f"ssd dataset_convert && {train}").text("paths", "unknown")
    assert patient.examine(*shell, f"cd /workspace && {train}").text("paths", "error")


def test_a_named_volume_cannot_be_seen(patient):
    words = [
        *patient.stage.docker_run("-v", "specs:/specs"),
        "ssd",
        "train",
        "-e",
        "/specs/a.txt",
        "-r",
        "/specs/r",
    ]
    report = patient.examine(*words)
    assert report.text("spec", "unknown")
    assert report.having("error") == []


MOUNTS = {
    "not JSON": ('{"Mounts": [,]}', "error", "not JSON"),
    "a missing source": (
        '{"Mounts": [{"source": "~/gone", "destination": "/a"}]}',
        "error",
        "does not exist",
    ),
    "a misspelled option": ('{"Mounts": [], "DockerOptions": {"shm-size": "8G"}}', "error", '"shm-size"'),
    "a source twice": (
        '{"Mounts": [{"source": "~", "destination": "/a"}, {"source": "~/", "destination": "/b"}]}',
        "warning",
        "only the last",
    ),
    "none": ('{"Mounts": []}', "warning", "none of your folders"),
}


@pytest.mark.parametrize("content, status, words", MOUNTS.values(), ids=MOUNTS)
def test_mounts_file(patient, content, status, words):
    patient.stage.mounts_file.write_text(content)
    assert words in patient.examine("ssd", "train", "-e", "/a/spec.txt").text("mounts", status)


@pytest.mark.parametrize("way_in, status", [("launcher", "ok"), ("old_launcher", "error")])
def test_the_tty_option_came_with_release_5(patient_with, way_in, status):
    patient = patient_with(way_in)
    patient.stage.set_mounts({patient.stage.workspace: WORKSPACE}, DockerOptions={"tty": False})
    assert patient.examine(*patient.stage.write_experiment("ssd").words).text("mounts", status)


def test_shared_memory_for_data_loaders(patient):
    assert '"shm_size": "16G"' in hydra_job(patient, "dataset:\n  workers: 8").text("shm", "warning")
    assert hydra_job(patient, "dataset:\n  workers: 0").text("shm", "ok")
    patient.stage.set_mounts({patient.stage.workspace: WORKSPACE}, DockerOptions={"shm_size": "16G"})
    assert "16.0 GiB" in hydra_job(patient, "dataset:\n  workers: 8").text("shm", "ok")
