"""TAO's own Hydra schemas take what taorun makes of a spec. This covers networks that need a GPU to train."""

import json
import os
import re
import shutil
import subprocess
import sys
from functools import reduce

import pytest

from tests.real_tao.experiment import write_executable
from tests.real_tao.schemas import configurations, networks_with_a_schema
from tests.shared_data import DATA, needs_shared, rows

pytestmark = pytest.mark.real_tao
# Leaves a checkpoint under every name in use, and fails twice: out of memory, then with a NaN.
TRAINER = """#!/bin/sh
echo >> attempts
attempt=$(wc -l < attempts)
[ "$attempt" -gt 2 ] && exit 0
mkdir -p out/train
echo "Epoch $attempt: 50%|#| 1/2 [00:01<00:01, train_loss_step=1.0]"
for name in model_epoch_000_step_00002 epoch_1 checkpoint_epoch_1; do echo weights > out/train/$name.pth; done
[ "$attempt" = 1 ] && echo "torch.OutOfMemoryError: CUDA out of memory." || echo "Loss is nan"
exit 1
"""


def taorun(folder, network, *words):
    write_executable(folder / "bin" / network, TRAINER)
    env = os.environ | {"PATH": f"{folder}/bin:/usr/bin:/bin"}
    argv = [sys.executable, "-m", "taorun", *words]
    return subprocess.run(
        argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    ).stdout


def value_at(config, setting):
    return reduce(dict.get, setting.split("."), config)


def test_the_schemas_refuse_a_mistake(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text("dataset: {batch_szie: 4}")
    with pytest.raises(AssertionError, match="Key 'batch_szie' not in"):
        configurations([("dino", spec, [])])


def test_what_taorun_assumes_of_a_silent_spec_is_the_schemas_default(tmp_path):
    (spec := tmp_path / "spec.yaml").write_text("dataset: {}\ntrain: {}\n")
    assumed = []
    for network in networks_with_a_schema():
        ladders = taorun(tmp_path, network, "--dry-run", network, "train", "-e", spec)
        firsts = {
            setting: change
            for setting, *change in reversed(re.findall(r"(\S+\.\S+) (\S+) -> (\S+)", ladders))
        }
        assumed += [(network, setting, old, new) for setting, (old, new) in firsts.items() if old != "(none)"]

    defaults = configurations([(network, spec, []) for network, *_ in assumed])
    real = [str(value_at(config, each[1])).lower() for each, config in zip(assumed, defaults, strict=True)]
    assert [(*each, default) for each, default in zip(assumed, real, strict=True) if each[2] != default] == []
    configurations([(network, spec, [f"{setting}={new}"]) for network, setting, _, new in assumed])
    assert {
        ("dino", "dataset.workers", "8", "2"),
        ("mal", "train.use_amp", "true", "false"),
        ("nvdinov2", "train.precision", "16-mixed", "32-true"),
    } <= set(assumed)


@needs_shared
@pytest.mark.matrix
def test_the_retries_of_nvidias_tutorials(tmp_path):
    cases, retries = [], []
    for number, row in enumerate(rows("tutorials/commands.jsonl")):
        network, folder = row["network"], tmp_path / str(number)
        if row["release"] != "6.0" or network.endswith("_tf2"):
            continue
        folder.mkdir()
        spec = shutil.copyfile(DATA / "tutorials" / row["spec"], folder / "spec.yaml")
        taorun(folder, network, network, "train", "-e", spec, f"results_dir={folder}/out")
        for retry in json.loads(taorun(folder, network, "show", "--json"))["attempts"][1:]:
            cases.append((network, retry["spec"], [word for word in retry["argv"] if "=" in word]))
            retries.append(retry)

    assert (
        sum(bool(retry["resumed_from"]) for retry in retries)
        > 10
        < sum(bool(retry["weights_from"]) for retry in retries)
    )
    for retry, config in zip(retries, configurations(cases), strict=True):
        assert all(value_at(config, change["setting"]) == change["new"] for change in retry["changes"])
        assert (retry["resumed_from"] or retry["weights_from"] or "") in json.dumps(config)
