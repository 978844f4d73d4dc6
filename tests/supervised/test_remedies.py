"""Each remedy, as the stand-in reads it from the spec, the command and the container."""

import pytest

from tests.user import files_under, kinds, remedies


def test_dali_stays_on_where_the_folders_cannot_be_found(user_with):
    user = user_with(dali_max_batch=4)
    done = user.run(*user.stage.write_experiment("retinanet", conversion_spec=False).words)
    assert (done.returncode, user.settings("batch"), user.settings("dali")) == (0, [16, 8, 4], [True] * 3)
    assert "--raw-data IMAGES LABELS" in done.stderr


@pytest.mark.parametrize("side", ["host", "container"])
def test_raw_data_may_be_given_as_either_side_sees_it(user_with, side):
    user = user_with(dali_max_batch=0)
    experiment = user.stage.write_experiment("dssd", conversion_spec=False)
    folders = [experiment.images, experiment.labels]
    folders = list(map(user.stage.host_path, folders)) if side == "host" else folders
    assert user.run("--deny", "batch", "--raw-data", *folders, *experiment.words).returncode == 0
    assert user.settings("dali") == [True, False]


def test_fewer_gpus_keeps_the_three_flags_in_step(user_with):
    user = user_with(gpus=8, xla_cannot_open=(5,))
    words = [
        *user.stage.write_experiment("unet").words,
        "--gpus=4",
        "--gpu_index",
        "2",
        "3",
        "4",
        "5",
        "-np",
        "4",
    ]
    assert user.run(*words).returncode == 0
    gpus, ranks = user.settings("gpus")[-1], user.settings("ranks")[-1]
    assert set(gpus) <= {2, 3, 4}
    assert ranks == len(gpus)


@pytest.mark.parametrize("way_in", ["launcher", "docker"])
def test_a_container_gets_more_shared_memory(user_with, way_in):
    user = user_with(way_in, shm_mib_per_worker=512)
    prefix = user.stage.docker_run("--shm-size=1g") if way_in == "docker" else []
    done = user.run(*prefix, *user.stage.write_experiment("yolo_v4", tfrecords=False).words)
    run = user.show()
    assert (done.returncode, remedies(run), run["changes_results"]) == (0, [["shm"]], False)
    assert user.paste(run["next_time"]).returncode == 0
    assert user.settings("shm_mib")[1:] == [16384, 16384]


def test_inside_a_container_the_workers_give_way_instead(user_with):
    user = user_with("container", shm_mib_per_worker=512, host_shm_mib=1024)
    done = user.run(*user.stage.write_experiment("yolo_v4", workers=8, tfrecords=False).words)
    assert (done.returncode, user.settings("workers")) == (0, [8, 2])
    assert "--shm-size" in done.stderr


def test_nccl_falls_back_before_any_gpu_is_dropped(user_with):
    user = user_with(gpus=2, nccl_p2p_broken=True)
    assert user.run(*user.stage.write_experiment("yolo_v4").words, "--gpus", "2").returncode == 0
    assert remedies(user.show()) == [["shm"], ["nccl"]]


def test_out_of_memory_in_validation_keeps_the_experiment(user_with):
    user = user_with(max_eval_batch=4)
    done = user.run("--same-results", *user.stage.write_experiment("yolo_v4", eval_batch=8).words)
    assert (done.returncode, user.settings("batch"), user.settings("eval_batch")) == (0, [16, 16], [8, 4])
    assert user.show()["changes_results"] is False


def test_the_learning_rate_follows_the_batch_on_request(user_with):
    user = user_with(max_batch=4)
    assert (
        user.run("--scale-lr", *user.stage.write_experiment("yolo_v4", learning_rate=0.02).words).returncode
        == 0
    )
    assert user.settings("learning_rate") == [0.02, 0.01, 0.005]


def test_mask_rcnn_still_sees_all_the_data(user_with):
    user = user_with(max_batch=8)
    assert user.run(*user.stage.write_experiment("mask_rcnn").words).returncode == 0
    before, after = user.settings("total_steps")
    assert after == 2 * before


@pytest.mark.parametrize(
    "options, batches, said",
    [
        (["--min-batch", "6"], [16, 8, 6], "no remedy is left"),
        (["--max-attempts", "2"], [16, 8], "--max-attempts is 2"),
        (["--deny", "batch"], [16], "--deny batch"),
        (["--same-results"], [16], "--same-results"),
    ],
)
def test_the_users_limits_end_in_giving_up(user_with, options, batches, said):
    user = user_with("container", max_batch=2)
    done = user.run(*options, *user.stage.write_experiment("yolo_v4").words)
    assert (done.returncode, user.settings("batch"), user.show()["outcome"]) == (3, batches, "gave_up")
    assert said in done.stderr


def test_more_gpus_than_there_are_become_fewer(user_with):
    user = user_with(gpus=1)
    assert user.run(*user.stage.write_experiment("yolo_v4").words, "--gpus", "2").returncode == 0
    assert kinds(user.show()) == ["gpu_count", None]


def test_a_dry_run_shows_this_jobs_ladders_and_touches_nothing(user_with):
    user = user_with()
    words = [*user.stage.write_experiment("ssd").words, "-k", "a-long-model-key"]
    before = files_under(user.stage.workspace)
    done = user.run("--dry-run", "--min-batch", "4", *words)
    shown = done.stdout.decode()
    assert (done.returncode, user.stage.calls(), files_under(user.stage.workspace)) == (0, [], before)
    assert not user.records.exists()
    assert shown.startswith("tao model ssd train -e ")
    assert '-k "$KEY"' in shown
    assert "  gpu_oom, gpu_lib_init, conv_no_algorithm: a smaller batch (2 times)\n" in shown
    assert "batch_size_per_gpu 16 -> 8 -> 4\n" in shown
    assert "tfrecords_path" in shown.partition("\n  DALI off (changes results)")[2]
    assert "xla" not in shown and len(shown.splitlines()) <= 45


def test_the_advice_for_an_option_typed_last_is_to_put_it_first(user_with):
    user = user_with()
    assert user.run(*user.stage.write_experiment("ssd").words, "--detach").returncode == 1
    assert user.show()["attempts"][0]["advice"].endswith("Put it first: taorun --detach ...")


def test_next_time_stays_on_the_volume_that_the_results_folder_is(user_with):
    user = user_with("container")
    (user.stage.folder / "spec.yaml").write_text("dataset: {batch_size: 2}")
    user.write_program("net", "sys.exit('size: 2' in open(sys.argv[3]).read() and 'CUDA out of memory')")
    for typed, expected in (("/proc", "/proc/next"), ("out/", "out-2")):  # nothing can be written to /proc
        user.run("net", "train", "-e", "spec.yaml", f"results_dir={typed}")
        assert user.show()["next_time"].endswith(f" results_dir={expected}")


def test_a_cuda_fault_that_nccl_reports_on_one_gpu_is_tried_again(user_with):
    user = user_with("container")
    line = "Process group watchdog thread terminated with exception: CUDA error: an illegal memory access"
    user.write_program("net", f"step() if os.path.exists('once') else (os.mkdir('once'), sys.exit({line!r}))")
    assert (user.run("net", "train").returncode, kinds(user.show())) == (0, ["cuda_fault", None])
