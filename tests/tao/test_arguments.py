import pytest

from taorun.tao.arguments import Arguments

ARGUMENTS = [
    ("--gpus 4 -e a", "--gpus", 4, 2, "--gpus 2 -e a"),
    ("--gpus=8 --gpus 4", "--gpus", 4, 2, "--gpus=2 --gpus 2"),
    ("-g 4", "--gpus", 4, 1, "-g 1"),
    ("-ea.txt", "-e", "a.txt", "b.txt", "-eb.txt"),
    ("--experiment_spec a", "-e", "a", "b", "--experiment_spec b"),
    ("--gpu_ind 0 1 2 -r x", "--gpu_index", [0, 1, 2], [1], "--gpu_ind 1 -r x"),
    ("--gpu_index=0", "--gpu_index", [0], [1, 2], "--gpu_index 1 2"),
    ("-e a b.c=1", "--gpu_index", None, [1], "--gpu_index 1 -e a b.c=1"),
    ("-n 4 -np 2", "-np", 2, 1, "-n 4 -np 1"),
    ("-k a.b=1 --use_amp", "--use_amp", True, False, "-k a.b=1"),
    ("-k a.b=1", "a.b", None, 2, "-k a.b=1 a.b=2"),
    ("++a.b=[0,1]", "a.b", [0, 1], [2, 3], "++a.b=[2,3]"),
]


@pytest.mark.parametrize("typed, name, old, new, written", ARGUMENTS)
def test_an_argument_is_changed_in_the_users_own_spelling(typed, name, old, new, written):
    arguments = Arguments(tuple(typed.split()))
    assert arguments.get(name) == old
    assert " ".join(arguments.set(name, new).words) == written
