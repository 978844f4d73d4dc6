import pytest
import yaml

from taorun.spec import yaml_syntax


@pytest.fixture(params=["SafeLoader", "CSafeLoader"])
def either_yaml_loader(request, monkeypatch):
    """PyYAML comes with libyaml or without, and the two report some positions differently."""
    if not hasattr(yaml, request.param):
        pytest.skip("PyYAML was built without libyaml")
    monkeypatch.setattr(yaml_syntax, "LOADER", getattr(yaml, request.param))
