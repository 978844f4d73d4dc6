"""Writes a tiny data set for pose_classification into the folder given."""

import pickle
import sys
from pathlib import Path

import numpy as np

CHANNELS, FRAMES, JOINTS, PEOPLE = 3, 8, 18, 1

folder = Path(sys.argv[1])
random = np.random.default_rng(0)
for split, count in {"train": 64, "val": 32}.items():
    poses = random.normal(size=(count, CHANNELS, FRAMES, JOINTS, PEOPLE))
    np.save(folder / f"{split}.npy", poses.astype(np.float32))
    names, labels = [f"{split}{n}" for n in range(count)], [n % 2 for n in range(count)]
    (folder / f"{split}.pkl").write_bytes(pickle.dumps((names, labels)))
