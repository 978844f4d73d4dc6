"""make_backbones.py DIR NAME...: an untrained classifier for each name, such as resnet:18."""

import sys

import keras
from iva.makenet.model.model_builder import get_model
from iva.makenet.proto.model_config_pb2 import ModelConfig

for name in sys.argv[2:]:
    arch, _, depth = name.partition(":")
    keras.backend.clear_session()
    keras.backend.set_image_data_format("channels_first")
    options = dict.fromkeys(("use_batch_norm", "all_projections"), True)
    options.update(dict.fromkeys(("use_pooling", "use_bias", "use_imagenet_head", "freeze_bn"), False))
    model = get_model(
        arch,
        (3, 224, 224),
        "channels_first",
        2,
        nlayers=int(depth or 0),
        freeze_blocks=None,
        dropout=0,
        activation=ModelConfig().activation,
        **options,
    )
    model.save(f"{sys.argv[1]}/{name}.hdf5")
