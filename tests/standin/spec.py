"""A small reader of protobuf's text format, independent of the editors that it checks."""

import re
from collections import deque
from dataclasses import dataclass, field

_TOKEN = re.compile(r"""#[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[\w.+-]+|\S""")
_CLOSERS = {"{": "}", "<": ">"}


class ParseError(Exception):
    """Worded as protobuf's."""


@dataclass(frozen=True)
class Token:
    text: str
    place: str  # line:column

    def error(self, message: str) -> ParseError:
        return ParseError(f"{self.place} : {message}")


@dataclass
class Message:
    """Fields are looked up by dotted path. As in TAO, the last of a repeated scalar wins."""

    fields: list[tuple[Token, "Token | Message"]] = field(default_factory=list)

    def find(self, path: str) -> list["Token | Message"]:
        name, _, rest = path.partition(".")
        values = [value for key, value in self.fields if key.text == name]
        if not rest:
            return values
        return [found for value in values if isinstance(value, Message) for found in value.find(rest)]

    def blocks(self, path: str) -> list["Message"]:
        return [value for value in self.find(path) if isinstance(value, Message)]

    def scalar(self, path: str) -> Token | None:
        return next((value for value in reversed(self.find(path)) if isinstance(value, Token)), None)

    def string(self, path: str) -> str:
        token = self.scalar(path)
        if token and token.text[0] not in "\"'":
            raise token.error(f"Expected string but found: {token.text!r}")
        return token.text[1:-1] if token else ""

    def integer(self, path: str) -> int:
        token = self.scalar(path)
        if token and not token.text.isdecimal():
            raise token.error(f"Couldn't parse integer: {token.text}")
        return int(token.text) if token else 0

    def number(self, path: str) -> float:
        if not (token := self.scalar(path)):
            return 0.0
        try:
            return float(token.text.removesuffix("f"))
        except ValueError:
            raise token.error(f"Couldn't parse float: {token.text}") from None

    def flag(self, path: str) -> bool:
        token = self.scalar(path)
        if token is None or token.text in ("false", "False", "f", "0"):
            return False
        if token.text in ("true", "True", "t", "1"):
            return True
        raise token.error('Expected "true" or "false".')


def parse(text: str) -> Message:
    lines = text.split("\n")
    tokens = deque(
        Token(match[0], f"{number}:{match.start() + 1}")
        for number, line in enumerate(lines, 1)
        for match in _TOKEN.finditer(line)
        if not match[0].startswith("#")
    )
    tokens.append(Token("", f"{len(lines)}:1"))
    return _message(tokens, closer="")


def _message(tokens: deque[Token], closer: str) -> Message:
    message = Message()
    while (name := tokens.popleft()).text != closer:
        if not name.text:
            raise name.error(f'Expected "{closer}".')
        if not name.text.isidentifier():
            raise name.error(f"Expected identifier or number, got {name.text}.")
        if not _skip(tokens, ":") and tokens[0].text not in _CLOSERS:
            raise tokens[0].error('Expected ":".')
        if _skip(tokens, "["):
            while not _skip(tokens, "]"):
                message.fields.append((name, _value(tokens)))
                _skip(tokens, ",")
        else:
            message.fields.append((name, _value(tokens)))
        _skip(tokens, ",", ";")
    return message


def _value(tokens: deque[Token]) -> Token | Message:
    token = tokens.popleft()
    if token.text in _CLOSERS:
        return _message(tokens, _CLOSERS[token.text])
    if len(token.text) < 2 and not token.text.isalnum():
        raise token.error(f"Expected a value but found: {token.text!r}")
    return token


def _skip(tokens: deque[Token], *texts: str) -> bool:
    if found := tokens[0].text in texts:
        tokens.popleft()
    return found
