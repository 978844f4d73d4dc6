"""Text files as editors save them."""

import codecs


def encoding_of(data: bytes) -> str:
    """By the byte order mark that Windows editors add. Decoding with it drops the mark."""
    return "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
