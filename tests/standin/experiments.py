"""Small experiments to train: a spec shaped like those of TAO's tutorials, and the data that it names."""

from dataclasses import dataclass
from pathlib import Path
from string import Template

from . import checkpoints
from .networks import NETWORKS

_SPECS = Path(__file__).with_name("specs")
_SHARED_SPECS = {"dssd": "ssd", "yolo_v4_tiny": "yolo_v4", "classification_tf1": "classification"}
_LABEL = "car 0.00 0 0.00 10.00 20.00 110.00 90.00 0.00 0.00 0.00 0.00 0.00 0.00 0.00\n"


@dataclass(frozen=True)
class Experiment:
    """Paths are the job's; `Stage.host_path` gives the host's."""

    network: str
    spec: str
    results: str
    images: str
    labels: str
    pretrained: str

    @property
    def words(self) -> list[str]:
        """The shortest command that trains it: NET train -e SPEC -r RESULTS."""
        results_flag = NETWORKS[self.network].results_flags[0]
        return [self.network, "train", "-e", self.spec, results_flag, self.results]


@dataclass(frozen=True)
class Recipe:
    """What to put in the spec. A value is left out where the network has no such key."""

    batch: int = 16
    eval_batch: int = 8
    epochs: int = 3
    learning_rate: float = 0.02
    workers: int = 4
    xla: bool = False
    tfrecords: bool = True  # for ssd, dssd and retinanet this turns DALI on
    conversion_spec: bool = True  # beside the spec, it tells where the TFRecords came from


def write(network: str, recipe: Recipe, *, folder: Path, seen_as: str, images: int) -> Experiment:
    """Writes under `folder`, which the job knows as `seen_as`."""
    data = f"{seen_as}/data"
    experiment = Experiment(
        network,
        spec=f"{seen_as}/{network}/specs/{network}_train.txt",
        results=f"{seen_as}/{network}/results",
        images=f"{data}/training/image",
        labels=f"{data}/training/label",
        pretrained=f"{seen_as}/pretrained/resnet_18.hdf5",
    )
    _write_data(folder / "data")
    checkpoints.save(checkpoints.Checkpoint(), folder / "pretrained/resnet_18.hdf5")

    source = [f'image_directory_path: "{experiment.images}"', f'label_directory_path: "{experiment.labels}"']
    if recipe.tfrecords:
        records = f'tfrecords_path: "{data}/tfrecords/kitti_train*"'
        source = [records] if NETWORKS[network].dali_notice else [records, source[0]]
    steps_per_epoch = -(-images // max(recipe.batch, 1))
    values = {
        **vars(recipe),
        **vars(experiment),
        "data": data,
        "source": "\n    ".join(source),
        "xla": str(recipe.xla).lower(),
        "min_learning_rate": f"{recipe.learning_rate / 400:g}",
        "arch": "cspdarknet_tiny" if network == "yolo_v4_tiny" else "resnet",
        "examples": images,
        "steps_per_epoch": steps_per_epoch,
        "total_steps": steps_per_epoch * recipe.epochs,
        "decay_step": steps_per_epoch * recipe.epochs * 2 // 3,
    }
    specs = {f"{network}_train.txt": _SHARED_SPECS.get(network, network)}
    if recipe.tfrecords and recipe.conversion_spec and NETWORKS[network].dali_notice:
        specs[f"{network}_tfrecords_kitti_train.txt"] = "conversion"
    for name, template in specs.items():
        text = Template((_SPECS / f"{template}.txt").read_text()).substitute(values)
        _write(folder / network / "specs" / name, text)
    return experiment


def _write_data(folder: Path) -> None:
    stems = [f"{number:06d}" for number in range(4)]
    for stem in stems:
        _write(folder / f"training/image/{stem}.png", "stand-in image\n")
        _write(folder / f"training/label/{stem}.txt", _LABEL)
    # As in the tutorials, nothing is held out for validation, so the first fold is empty.
    shard = "tfrecords/kitti_train-fold-{:03d}-of-002-shard-00000-of-00001"
    _write(folder / shard.format(0), "")
    _write(folder / shard.format(1), "".join(f"stand-in frame/id image/{stem}\n" for stem in stems))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
