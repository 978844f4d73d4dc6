import pytest

from taorun.runtime.launcher.installation import grammar_of
from tests.standin.scripts import write_executable


@pytest.mark.parametrize(
    "releases, grammar",
    [
        (["0.1.24"], "flat"),
        (["4.0.1"], "flat"),
        (["5.0.0"], "grouped"),
        ([], None),
        (["4.0.1", "6.0.0"], None),
    ],
)
def test_the_release_beside_a_launcher_tells_its_grammar(tmp_path, releases, grammar):
    write_executable(tmp_path / "bin" / "tao", "#!/bin/sh\necho no headings\n")
    for release in releases:
        (tmp_path / f"lib/python3.8/site-packages/nvidia_tao-{release}.dist-info").mkdir(parents=True)
    assert grammar_of(str(tmp_path / "bin" / "tao")) == grammar
