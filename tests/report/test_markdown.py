import pytest
from markdown_it import MarkdownIt

from taorun.report.excerpts import log_tail
from taorun.report.markdown import run_post, sweep_post, without_homes
from tests.report.records import MARKUP, run_full_of, sweep_of

PARSER = MarkdownIt().enable(["table", "strikethrough"])


def inline(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


def test_markup_in_a_run_stays_text():
    post = run_post(run_full_of(f"{MARKUP}\n````\n# [x](y) _z_").read())
    fences = [token.content for token in PARSER.parse(post) if token.type == "fence"]
    assert fences[-1] == f"log {MARKUP}\n````\n# [x](y) _z_\n"
    assert {token.type for token in inline(post)} == {"text", "code_inline", "strong_open", "strong_close"}
    assert f"Warning: {MARKUP} ```` # [x](y) _z_" in [token.content for token in inline(post)]


def test_markup_in_a_sweep_stays_in_its_cell():
    post = sweep_post(sweep_of((7, {"arch": MARKUP}, 0.5)))
    cells = [token.content for token in inline(post) if token.type == "code_inline"]
    assert cells[-5:] == ["1", "7", MARKUP, "0.5000", "finished"]


@pytest.mark.parametrize(
    "home, text, expected",
    [
        ("/home/ann", "-v/home/ann/data:/data in /home/ann.", "-v~/data:/data in ~."),
        ("/home/ann", "/home/anna/x /home/ann.lee/x", "/home/USER/x /home/USER/x"),
        ("/root", "'/root/x' /rootfs /data/root/x", "'~/x' /rootfs /data/root/x"),
        ("/nfs/u/a_b_/", "/nfs/u/a_b_/x", "~/x"),
        ("/", "/results /", "/results /"),
    ],
)
def test_home_folders_are_masked(monkeypatch, home, text, expected):
    monkeypatch.setenv("HOME", home)
    assert without_homes(text) == expected


def test_a_logs_tail_is_what_a_terminal_showed(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(
        b"old\n" * 100_000 + b"1/2\r2/2\r\n1/3\b\b\b3/3\n\n\x1b[31m  File \xff\x1b[0m\r\n" + b"x" * 999
    )
    assert log_tail(str(log)) == ["old"] * 26 + ["2/2", "3/3", "  File �", "x" * 299 + "…"]
