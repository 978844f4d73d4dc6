"""Whatever becomes of the terminal or of the reader, training goes on."""

import shlex
import signal
import subprocess
import termios
from pathlib import Path

import psutil
import pytest

from tests.overnight.desk import TAORUN, finished
from tests.rig.terminal import finish, wait_until
from tests.standin.machine import Machine

CHATTY = Machine(images=40_000, seconds_per_step=0)  # a megabyte, many times what a pipe holds


def shell_running(desk, words):
    """A shell without line editing, which leaves the terminal's mode to the programs that it runs."""
    shell = desk.at_terminal("sh", "-i")
    shell.sendline(shlex.join([*TAORUN, *words]))
    shell.expect("at the gate")
    return shell


def reads_whole_lines(terminal):
    return bool(termios.tcgetattr(terminal.child_fd)[3] & termios.ICANON)


def test_a_lost_terminal_ends_neither_the_job_nor_its_retry(desk_with):
    desk = desk_with("launcher", Machine(max_batch=8))
    words, gate = desk.job(), desk.gate()
    terminal = desk.at_terminal(*TAORUN, *words)
    terminal.expect("at the gate")
    terminal.ptyproc.fileobj.close()  # the hang-up alone: pexpect's own `close` would go on to kill
    gate.touch()
    desk.wait_for_end()
    run = desk.show()
    assert (run["outcome"], len(run["attempts"])) == ("succeeded", 2)
    assert "Epoch 3/3" in Path(run["attempts"][1]["log"]).read_text()


def test_a_closed_pipe_sends_the_rest_to_the_log_alone(desk_with):
    desk = desk_with()
    words, gate = desk.job(), desk.gate()
    taorun = desk.start(*words, stderr=subprocess.STDOUT)
    desk.wait_at_gate()
    taorun.stdout.close()
    gate.touch()
    assert finished(taorun).returncode == 0
    assert "Epoch 3/3" in desk.taorun("logs").stdout


def test_training_finishes_while_nobody_reads_and_the_reader_then_gets_every_byte(desk_with):
    desk = desk_with("container", CHATTY)
    taorun = desk.start(*desk.job(), stderr=subprocess.STDOUT)
    desk.wait_for_record("run_ended")
    run = desk.show()
    assert run["outcome"] == "succeeded" and taorun.poll() is None
    log = Path(run["attempts"][0]["log"]).read_bytes().decode()
    _, relayed, summary = finished(taorun).stdout.partition(log)
    assert len(relayed) > 500_000
    assert summary.startswith("taorun: ssd finished")


def test_a_step_on_one_stream_is_not_taken_to_follow_a_fatal_line_on_the_other(desk_with):
    desk = desk_with("container")
    words, gate = desk.job(), desk.stage.folder / "gate"
    desk.before_training(
        f"echo Epoch 1/3; until [ -e {gate} ]; do sleep 0.02; done\n"
        "printf '\\r%s/4 [=>...] - ETA: 1s - loss: 9.5' 1 2; echo Ran out of GPU memory, please lower "
        f"the batch size >&2; rm {gate}; exit 0"
    )
    taorun = desk.start("--max-attempts", "1", *words)
    desk.wait_for_training()
    taorun.send_signal(signal.SIGSTOP)  # so that it finds both streams waiting
    gate.touch()
    wait_until(lambda: not gate.exists())
    taorun.send_signal(signal.SIGCONT)
    assert finished(taorun).returncode == 3


def test_ctrl_s_holds_the_screen_but_not_the_job(desk_with):
    desk = desk_with("container", CHATTY)
    words, gate = desk.job(), desk.gate()
    terminal = desk.at_terminal(*TAORUN, *words)
    terminal.expect("at the gate")
    terminal.sendcontrol("s")
    gate.touch()
    desk.wait_for_record("run_ended")
    terminal.sendcontrol("q")
    terminal.searchwindowsize = 200
    assert finish(terminal).status == 0


@pytest.mark.parametrize("ending", ["success", "ctrl_c"])
def test_the_terminals_mode_is_restored(desk_with, ending):
    desk = desk_with("container")
    words, gate = desk.job(), desk.gate()
    shell = shell_running(desk, words)
    during = termios.tcgetattr(shell.child_fd)
    gate.touch() if ending == "success" else shell.sendintr()
    shell.expect("taorun show")
    fresh = desk.at_terminal("cat")
    assert termios.tcgetattr(shell.child_fd) == termios.tcgetattr(fresh.child_fd) != during


def test_ctrl_z_gives_the_terminal_back_and_fg_goes_on(desk_with):
    desk = desk_with()
    words, gate = desk.job(), desk.gate()
    shell = shell_running(desk, words)
    (taorun,) = psutil.Process(shell.pid).children()
    shell.sendcontrol("z")
    wait_until(lambda: taorun.status() == psutil.STATUS_STOPPED)
    assert reads_whole_lines(shell)
    shell.sendline("fg; echo status=$?")
    wait_until(lambda: not reads_whole_lines(shell))
    gate.touch()
    shell.expect("status=0")


def test_ctrl_z_does_nothing_where_no_shell_could_bring_taorun_back(desk_with):
    desk = desk_with("container")
    words, gate = desk.job(), desk.gate()
    terminal = desk.at_terminal(*TAORUN, *words)  # as under `ssh -t HOST taorun ...`
    terminal.expect("at the gate")
    terminal.sendcontrol("z")
    gate.touch()
    assert finish(terminal).status == 0
