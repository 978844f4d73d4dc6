"""The job's terminal: its bytes out, keys and window size in, and nothing left behind."""

import hashlib
import os
import random
import subprocess

import pexpect
import psutil
import pytest

from tests.rig.terminal import PATIENCE
from tests.user import TAORUN, kinds


@pytest.fixture
def user(user_with):
    return user_with("container")


def at_a_terminal(user, *words):
    return pexpect.spawn(
        TAORUN[0], [*TAORUN[1:], *words], env=user.env, dimensions=(30, 100), timeout=PATIENCE
    )


def test_every_byte_arrives_unchanged_with_the_streams_apart(user, tmp_path):
    data = random.Random(1).randbytes(300_000) + b"\n1/2\r2/2\r\n\t\x1b[31mred" + b"x" * 3_000_000
    (tmp_path / "data").write_bytes(data)
    user.write_program(
        "net", f"sys.stdout.buffer.write(open('{tmp_path}/data', 'rb').read()); say('aside\\n', 2)"
    )
    done = user.run("net", "train")
    assert done.returncode == 0
    assert hashlib.sha256(done.stdout).digest() == hashlib.sha256(data).digest()
    assert "aside\n" in done.stderr


def test_the_job_has_a_terminal_where_taorun_has_none(user):
    user.write_program("net", "say(str([os.isatty(fd) for fd in (0, 1, 2)]))")
    assert user.run("net", "train").stdout == b"[True, True, True]"


def test_output_is_live_even_without_a_newline(user, tmp_path):
    user.write_program("net", f"say('1/9')\nwhile not os.path.exists('{tmp_path}/seen'): time.sleep(0.01)")
    process = user.start("net", "train")
    assert os.read(process.stdout.fileno(), 100) == b"1/9"
    (tmp_path / "seen").touch()
    assert user.finish(process).returncode == 0


def test_keys_and_window_size_pass_through(user):
    user.write_program(
        "net",
        """
        say(f"size {tuple(os.get_terminal_size())}\\n")
        say(f"got {input()!r}\\n")
        while os.get_terminal_size().columns == 100: time.sleep(0.01)
        say(f"size {tuple(os.get_terminal_size())}\\n")
        """,
    )
    terminal = at_a_terminal(user, "net", "train")
    terminal.expect_exact("size (100, 30)\r\n")
    terminal.send("yes\r")
    terminal.expect_exact("got 'yes'")
    terminal.setwinsize(40, 132)
    terminal.expect_exact("size (132, 40)")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0


def test_piped_input_and_its_end_reach_the_job_unechoed(user):
    user.write_program("net", "say(repr(sys.stdin.read()))")
    assert user.run("net", "train", keys=b"yes\n").stdout == b"'yes\\n'"


def test_a_while_read_loop_keeps_its_lines(user, tmp_path):
    user.write_program("net", "time.sleep(0.1)")
    (tmp_path / "values").write_text("1\n2\n")
    loop = f"while read value; do taorun net train; echo $value; done < {tmp_path}/values"
    assert user.paste(loop).stdout == "1\n2\n"


def test_a_message_is_found_in_pieces_colours_and_a_ranks_prefix(user):
    user.write_program(
        "net",
        """
        for piece in ("[1,0]<stderr>:\\x1b[31mOOM wh", "en alloc", "ating \\x1b[0mtensor with shape[8]\\n"):
            say(piece)
            time.sleep(0.3)
        sys.exit(1)
        """,
    )
    user.run("net", "train")
    assert kinds(user.show()) == ["gpu_oom"]


def test_a_job_that_goes_on_after_an_alarming_line_is_left_alone(user):
    user.write_program(
        "net",
        """
        say("Epoch 1/1\\n")
        for step in range(1, 31):
            say("\\nResourceExhaustedError: OOM when allocating tensor\\n" * (step == 3))
            say(f"\\r{step}/30 [====>....] - ETA: 1s - loss: {1 / step:.4f}")
            time.sleep(0.1)
        """,
    )
    assert user.run("--grace", "1", "net", "train").returncode == 0


@pytest.mark.parametrize(
    "last_words",
    ["say('Execution status: FAIL\\n')", "say('\\n9/9 [===] - loss: nan\\nExecution status: PASS\\n')"],
)
def test_exit_status_0_does_not_outweigh_a_failure(user, last_words):
    user.write_program("net", last_words)
    assert user.run("net", "train").returncode in (1, 3)


def test_exit_status_0_alone_is_a_success_but_not_verified(user):
    user.write_program("net", "pass")
    assert user.run("net", "train").returncode == 0
    assert user.show()["verified"] is False


def test_stubborn_orphans_are_ended_and_a_twin_is_not(user, tmp_path):
    user.write_program(
        "net",
        f"""
        import signal, subprocess
        deaf = lambda: [signal.signal(number, signal.SIG_IGN) for number in (signal.SIGHUP, signal.SIGTERM)]
        orphans = [
            subprocess.Popen(["sleep", "600"], start_new_session=True, preexec_fn=deaf),
            subprocess.Popen(["env", "-i", "/bin/sleep", "600"], preexec_fn=deaf),
        ]
        open("{tmp_path}/pids", "w").write(" ".join(str(each.pid) for each in orphans))
        """,
    )
    twin = subprocess.Popen(["sleep", "600"], env=user.env)
    try:
        assert user.run("net", "train").returncode == 0
        orphans = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
        alive = [each.pid for each in psutil.process_iter(["status"]) if each.info["status"] != "zombie"]
        assert not set(orphans) & set(alive)
        assert twin.poll() is None
    finally:
        twin.kill()
        twin.wait()
