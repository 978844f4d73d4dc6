"""The pretrained model and the key."""

import pickle
import zipfile

import h5py
import pytest

from tests.checks import datasets

RESNET_18 = ["conv1", "block_1a_conv_1", "block_4a_conv_1", "block_4b_conv_1"]


def with_weights(case, layers, name="weights.hdf5"):
    with h5py.File(case.data / name, "w") as file:
        for layer in layers:
            file[f"model_weights/{layer}/kernel"] = [0.0] * 100
    case.edit("n_workers: 1", f'pretrain_model_path: "@DATA@/{name}"')
    return case.data / name


def test_another_backbone_is_an_error_for_yolo(case_of):
    case = case_of("yolo_v4_tiny")
    with_weights(case, RESNET_18)
    (fault,) = case.faults()
    assert (
        fault.startswith("error model:")
        and "holds a resnet 18, and yolov4_config.arch asks for a cspdarknet_tiny" in fault
    )


def test_another_depth_is_a_warning_for_ssd(case_of):
    case = case_of("ssd")
    case.add_arguments(f"-m {with_weights(case, RESNET_18)}")
    assert [each.partition(":")[0] for each in case.faults()] == ["warning model"]
    case.edit("nlayers: 10", "nlayers: 18")
    assert case.faults() == []


def test_a_quantized_model_needs_enable_qat(case_of):
    case = case_of("retinanet")
    with_weights(case, ["input_qdq"])
    assert "the model that it loads is quantized" in case.faults()[0]


def test_a_file_that_is_cut_short(case_of):
    case = case_of("yolo_v4_tiny")
    path = with_weights(case, ["conv_0", "conv_1"])
    assert case.faults() == []
    path.write_bytes(path.read_bytes()[:-100])
    assert "weights.hdf5 (training_config.pretrain_model_path (line 18)) is cut short" in case.faults()[0]


def test_the_folder_of_a_download(case_of):
    case = case_of("ssd")
    case.write("resnet_v18/resnet_18.hdf5", "x")
    case.add_arguments("-m @DATA@/resnet_v18")
    assert case.faults()[0].endswith(f"did you mean {case.data}/resnet_v18/resnet_18.hdf5?")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a checkpoint was unpickled",)


def test_a_pytorch_checkpoint_is_read_and_never_run(case_of):
    case = case_of("dino")
    names = ["model.backbone.layer1.0.conv1.weight", "model.backbone.layer4.1.conv2.weight"]
    with zipfile.ZipFile(case.data / "weights.pth", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(dict.fromkeys(names, Trap()), protocol=2))
    case.add_arguments("model.pretrained_backbone_path=@DATA@/weights.pth")
    assert "holds a resnet 18, and model.backbone asks for a resnet 50" in case.faults()[0]
    case.rewrite("weights.pth", lambda data: data[:-30])
    assert "is cut short" in case.faults()[0]


KEYS = {
    "-k": "error key: no key follows",
    "-k --gpus 1": "error key: no key follows",
    "-k results_dir=/results": "error key: no key follows",
    "-k ''": "warning key: the key after -k is empty",
    "-k '' -m @DATA@/model.tlt": "error key: the key after -k is empty",
    "-m @DATA@/model.tlt": "warning key: -m names an encrypted model",
    "-k bnZpZGlh== -m @DATA@/model.tlt": None,
    "-k a_key": None,
}


@pytest.mark.parametrize("arguments, start", KEYS.items(), ids=KEYS)
def test_the_key(case_of, arguments, start):
    case = case_of("ssd")
    datasets.write(case.data / "model.tlt", bytes(range(1, 200)))
    case.arguments = f"-r {case.results}"
    case.add_arguments(arguments)
    assert [each[: len(start or "")] for each in case.faults()] == ([start] if start else [])
