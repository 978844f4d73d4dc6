"""The findings where users meet them: in doctor, at a supervised start, with --strict and --detach."""

import json

import pytest

from tests.checks import datasets

KEY = "a-long-model-key"


@pytest.fixture
def user(user_with):
    return user_with("container")


@pytest.fixture
def case(case_of, user):
    """Its labels are in YOLO's format, and its trainer scores zero."""
    case = case_of("yolo_v4_tiny")
    case.rewrite("kitti/train/label/*", lambda _: b"0 0.5 0.5 0.4 0.4\n")
    user.write_program("yolo_v4_tiny", 'step(4, 4); say(" mAP    0.0\\nTraining finished successfully.\\n")')
    return case


def test_doctor_gives_them_as_json_and_heeds_set(user, case):
    done = user.run(
        "doctor", "--json", "--set", "augmentation_config.output_width=70", "--full", *case.line.split()
    )
    found = {(each["check"], each["status"]) for each in json.loads(done.stdout)["findings"]}
    assert {("data", "error"), ("spec", "error"), ("key", "ok")} <= found and ("spec", "ok") not in found
    assert done.returncode == 1 and KEY.encode() not in done.stdout


def test_a_start_prints_them_and_the_summary_repeats_them_beside_a_zero(user, case):
    done = user.run(*case.line.split())
    warning, _, summary = done.stderr.partition("finished on attempt 1")
    assert done.returncode == 0
    assert "taorun: warning: " in warning and "000000.txt:1 has 5 fields" in warning
    assert "it scored zero" in summary and "has 5 fields" in " ".join(summary.split())
    assert [(each["check"], each["status"]) for each in user.show()["findings"]] == [("data", "error")]


def test_a_warning_is_repeated_beside_a_failure_and_not_beside_a_good_result(user, case_of):
    case = case_of("yolo_v4_tiny")
    case.remove("kitti/train/label/000003.txt")
    user.write_program("yolo_v4_tiny", 'say("KeyError: 3\\n"); sys.exit(1)')
    assert "\n  found      " in user.run(*case.line.split()).stderr
    user.write_program("yolo_v4_tiny", 'step(4, 4); say(" mAP    0.5\\nTraining finished successfully.\\n")')
    done = user.run(*case.line.split())
    assert "has no 000003.txt" in done.stderr and "\n  found      " not in done.stderr


def test_the_job_does_not_wait_for_them_and_they_come_while_it_runs(user, case):
    """The job ends only once it has seen the findings on record."""
    user.write_program(
        "yolo_v4_tiny",
        f"""
        import glob
        while "5 fields" not in open(glob.glob("{user.records}/runs/*/journal.jsonl")[0]).read():
            time.sleep(0.05)
        step(4, 4)
        """,
    )
    assert user.run(*case.line.split()).returncode == 0
    (journal,) = user.records.glob("runs/*/journal.jsonl")
    events = [json.loads(line)["event"] for line in journal.read_text().splitlines()]
    assert events.index("attempt_started") < events.index("checked")


def test_detach_prints_them_before_it_returns(user, case):
    user.write_program("yolo_v4_tiny", "time.sleep(100)")
    done = user.run("--detach", *case.line.split())
    assert user.show()["outcome"] == "running"
    user.run("cancel")
    assert done.returncode == 0 and "has 5 fields" in done.stderr


@pytest.mark.parametrize("options", [[], ["--detach"], ["--skip-checks"]])
def test_strict_starts_and_records_nothing(user, case, options):
    done = user.run("--strict", *options, *case.line.split())
    assert (done.returncode, done.stdout) == (2, b"")
    assert "--strict starts nothing" in done.stderr and "has 5 fields" in done.stderr
    assert not any(user.records.glob("runs/*"))


def test_strict_refuses_a_spec_that_does_not_parse_and_lets_a_warning_pass(user, case_of):
    case = case_of("yolo_v4_tiny")
    case.remove("kitti/train/label/000003.txt")
    user.write_program("yolo_v4_tiny", "step(4, 4)")
    done = user.run("--strict", *case.line.split())
    assert done.returncode == 0 and done.stderr.count("has no 000003.txt") == 1
    case.edit("top_k: 20 }", "top_k: 20")
    assert user.run("--strict", *case.line.split()).returncode == 2


def test_skip_checks_reads_no_data(user, case):
    assert "5 fields" not in user.run("--skip-checks", *case.line.split()).stderr


def test_a_resume_checks_again(user, case):
    user.write_program("yolo_v4_tiny", "sys.exit(1)")
    user.run(*case.line.split())
    datasets.kitti(
        case.data / "kitti/train/image", case.data / "kitti/train/label", 16, ["car", "pedestrian"]
    )
    user.env["KEY"] = KEY
    user.run("resume")
    assert (len(user.show()["attempts"]), user.show()["findings"]) == (2, [])


def test_an_empty_key_does_not_get_through_the_launcher(user_with):
    user = user_with()
    done = user.run("doctor", *user.stage.write_experiment("ssd").words, "-k", "")
    assert b"error    key           the key after -k is empty" in done.stdout


def test_doctor_names_the_run_whose_checkpoints_would_be_overwritten(user):
    words = user.stage.write_experiment("ssd").words
    user.run("--skip-checks", "--name", "first", *words)
    assert (
        f"holds the checkpoints of run {user.show()['id']} (first)".encode()
        in user.run("doctor", *words).stdout
    )


def test_strict_starts_nothing_if_the_checks_die(user, case_of):
    case = case_of("yolo_v4_tiny")
    datasets.write(case.folder / "broken" / "pyfive.py", "import os; os._exit(9)")
    user.env["PYTHONPATH"] = str(case.folder / "broken")
    done = user.run("--strict", *case.line.split())
    assert done.returncode == 2 and "the checks ended early" in done.stderr


def test_the_page_does_not_replace_the_spec(user, case):
    before = case.spec.read_bytes()
    assert user.run("doctor", "-o", case.spec, *case.line.split()).returncode == 2
    assert case.spec.read_bytes() == before


def test_try_leaves_data_with_an_error_whole_and_says_so(user, case):
    datasets.kitti(case.data / "kitti/val/image", case.data / "kitti/val/label", 50, ["car", "pedestrian"])
    user.write_program(
        "yolo_v4_tiny", f"assert '{case.data}/kitti/val/image' in open(sys.argv[3]).read(); step()"
    )
    done = user.run("try", *case.line.split())
    assert (
        done.returncode == 0
        and "taorun: error: " in done.stderr
        and b"the checks found 1 error" in done.stdout
    )
