import pytest


@pytest.fixture
def user(user_with):
    """As inside TAO's container, with a spec of three epochs in the working folder."""
    user = user_with("container")
    (user.stage.folder / "spec.txt").write_text("training_config { batch_size_per_gpu: 8 num_epochs: 3 }")
    return user
