"""head_weights.py KEY MODEL...: prints the sum of the weights of each detectnet_v2 model's box head."""

import sys

from iva.detectnet_v2.model.utilities import model_io

key, *paths = sys.argv[1:]
for path in paths:
    kernel, _bias = model_io(path, enc_key=key).get_layer("output_bbox").get_weights()[:2]
    print("head", kernel.sum())
