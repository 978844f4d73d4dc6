import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from taorun.masking import MaskedStream, Masker
from taorun.report.wording import shell_line

LONG = "c2VjcmV0LWtleQ=="


@pytest.mark.parametrize(
    "key, text, masked",
    [
        (LONG, f"/models/{LONG}/a", "/models/<KEY>/a"),
        ("tlt", "-k tlt -m /tlt/model.tlt", "-k <KEY> -m /tlt/model.tlt"),
        ("tlt", "['train', '--key', 'tlt'] -ktlt", "['train', '--key', '<KEY>'] -k<KEY>"),
        (
            "abc",
            "Namespace(key='abc') \x1b[1mkey:\x1b[0m abc abcd",
            "Namespace(key='<KEY>') \x1b[1mkey:\x1b[0m <KEY> abcd",
        ),
        (
            "nvidia_tao",
            "nvidia_tao_tf1/cv encryption_key=nvidia_tao",
            "nvidia_tao_tf1/cv encryption_key=<KEY>",
        ),
        (LONG, 'enc_key: "untold" encryption_key: null', 'enc_key: "<KEY>" encryption_key: null'),
        (LONG, "http://me:hunter2@proxy:3128", "http://me:<PASSWORD>@proxy:3128"),
    ],
)
def test_a_key_is_masked_where_it_is_a_key(key, text, masked):
    assert Masker([(key, "KEY")]).text(text) == masked


@pytest.mark.parametrize("key", ["back\\slash-key", "cl\u00e9-secr\u00e8te", "it's-a-secret", 'say-"secret"'])
@pytest.mark.parametrize(
    "printed",
    [
        repr,
        ascii,
        json.dumps,
        lambda text: json.dumps(text, ensure_ascii=False),
        lambda text: f"{text.encode()}",
    ],
)
@pytest.mark.parametrize("line", ["loading {}", 'loading "{}"'])
def test_a_key_is_masked_as_a_program_escapes_it(key, printed, line):
    masker = Masker([(key, "KEY")])
    assert "<KEY>" in masker.text(printed(line.format(key)))
    assert masker.restore("-k <KEY>") == f"-k {key}"


def test_a_masked_command_can_be_pasted():
    words = Masker([("abc", "KEY")]).words(["ssd", "-k", "abc", "key=abc", "-r", "abc d"])
    assert shell_line(words) == """ssd -k "$KEY" key="$KEY" -r 'abc d'"""


def test_a_quote_that_ends_within_a_key_shows_none_of_it():
    assert Masker([(LONG, "KEY")]).excerpt(f"{LONG[4:]} failed with {LONG[:9]}") == "<KEY> failed with <KEY>"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.integers(0, 20_000), st.lists(st.integers(1, 9000), min_size=1, max_size=6))
def test_chunk_boundaries_make_no_difference(padding, sizes):
    masker = Masker([(LONG, "KEY"), ("abc", "SHORT")])
    data = b"x" * padding + f" {LONG} -k abc\n{LONG}".encode()
    stream, masked, offset = MaskedStream(masker), b"", max(0, padding - sizes[0])
    masked += stream.feed(data[:offset])
    for size in [*sizes[:1], *(size % 7 + 1 for size in sizes[1:]), len(data)]:
        masked += stream.feed(data[offset : offset + size])
        offset += size
    assert masked + stream.finish() == b"x" * padding + b" <KEY> -k <SHORT>\n<KEY>"
