"""How a spec is refused."""


class SpecError(ValueError):
    """A spec can't be read or edited. The message never quotes a value, which may be the model key."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {problem}" if line else problem)
        self.line = line
