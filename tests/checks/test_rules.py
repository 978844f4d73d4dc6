"""The rules of the networks that need a GPU, which rest on TAO's source alone."""

import pytest

from taorun.doctor.rules import check_rules, job_facts
from taorun.tao.networks import find_network, known_networks
from taorun.tao.rules import rule_sets
from tests.jobs import job_of

EPOCHS = "training_config { num_epochs: 10 } "
SIZE = "model_config { input_image_config { size_height_width { width: 320 height: 100 } } } "
BREACHES = {
    "faster_rcnn": [
        ('dataset_config { image_extension: ".png" }', "without a dot"),
        ('dataset_config { target_class_mapping { key: "background" } }', "TAO adds that class itself"),
        (SIZE, "height (line 1) is 100, and must be at least 160"),
        (SIZE + "augmentation_config { preprocessing { output_image_width: 300 } }", "write 320"),
        ('training_config { resume_from_model: "/a/model.hdf5" }', "reads the epoch from that name"),
    ],
    "mask_rcnn": [
        ('maskrcnn_config { max_level: 6 } data_config { image_size: "(832, 1300)" }', "write 1280"),
        ('learning_rate_steps: "[1, 2]" learning_rate_decay_levels: "[0.1]"', "give 2 values"),
        ("eval_batch_size: 8 data_config { eval_samples: 4 }", "write 8"),
    ],
    "efficientdet_tf1": [
        (EPOCHS + "eval_config { eval_epoch_cycle: 4 }", "write 2"),
        (EPOCHS + "eval_config { eval_epoch_cycle: 20 }", "write 10"),
    ],
    "efficientdet_tf2": [
        ("train: {num_epochs: 3, lr_schedule: {warmup_epoch: 5}}", "write 3"),
        ("evaluate: {num_samples: 4, batch_size: 8}", "write 8"),
    ],
    "ssd": [("dssd_config { nlayers: 18 }", "call the block ssd_config")],
    "dssd": [("ssd_config { nlayers: 18 }", "call the block dssd_config")],
    "lprnet": [("lpr_config { max_label_length: 12 } augmentation_config { output_width: 96 }", "write 100")],
    "mask2former": [("dataset: {val: {batch_size: 2}}", "dataset.val.target_size is missing")],
}


@pytest.mark.parametrize(
    "network, spec, words", [(name, *each) for name, cases in BREACHES.items() for each in cases]
)
def test_a_breach_is_found(network, spec, words):
    job = job_of(network, spec)
    assert any(words in str(each) for each in check_rules(job, job_facts(job, None)))


def test_every_set_of_rules_is_some_networks():
    networks = [find_network(name, yaml_spec=False) for name in known_networks()]
    assert {name for each in networks for name in each.rules} == set(rule_sets())


@pytest.mark.parametrize(
    "value", ['"{{ 7 * 7 }}"', '"[" ', "-1", "1e999", "nan", "true", "[1, 2]", '"%s {0}"']
)
def test_any_value_is_only_text_to_a_rule(value):
    job = job_of("yolo_v4", f"augmentation_config {{ output_channel: {value} output_width: {value} }}")
    found = "\n".join(map(str, check_rules(job, job_facts(job, None))))
    assert "49" not in found and "output_height is left out" in found
