"""A comparison that lets later releases add fields."""


def assert_holds(today, released, path="result"):
    """Asserts that every released field is there with the same value. Lists keep their length and order."""
    if isinstance(released, dict) and isinstance(today, dict):
        for key, value in released.items():
            assert key in today, f"{path}.{key} is gone"
            assert_holds(today[key], value, f"{path}.{key}")
    elif isinstance(released, list) and isinstance(today, list) and len(today) == len(released):
        for index, value in enumerate(released):
            assert_holds(today[index], value, f"{path}[{index}]")
    else:
        is_same = today == released and isinstance(today, bool) == isinstance(released, bool)
        assert is_same, f"{path} is {today!r}, and was {released!r}"
