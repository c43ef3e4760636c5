"""Gluon's zoo under Tandem's names, and the Gluon script's normalisation."""

import mxnet as mx
import numpy as np
from mxnet.gluon.model_zoo import vision

VERSIONS = f"MXNet {mx.__version__}"
MEAN, STD = (np.array(values)[:, None, None] for values in ([123.68, 116.28, 103.53], [58.395, 57.12, 57.375]))
THUMBNAIL = "_thumbnail"

RESNETS = [f"resnet{depth}_v{version}" for version in (1, 2) for depth in (18, 34, 50, 101, 152)]
NAMES = [
    *RESNETS,
    *(name + THUMBNAIL for name in RESNETS),
    *(f"vgg{depth}{norm}" for norm in ("", "_bn") for depth in (11, 13, 16, 19)),
    *(f"densenet{depth}" for depth in (121, 161, 169, 201)),
    *("alexnet", "squeezenet1.0", "squeezenet1.1", "inceptionv3"),
    *(family + width for family in ("mobilenet", "mobilenetv2_") for width in ("1.0", "0.75", "0.5", "0.25")),
]


def create(name, classes, size):
    options = {"thumbnail": True} if name.endswith(THUMBNAIL) else {}
    net = vision.get_model(name.replace(THUMBNAIL, ""), classes=classes, **options)
    net.infer_shape(mx.nd.zeros((1, 3, *size)))
    for parameter in net.collect_params().values():
        parameter.initialize(init="zeros")
    return net


def fill(net, values):
    """Each tensor's values follow from its name in a file of `save_params`. Gives the tensors by those names."""
    parameters = {name[len(net.prefix) :]: parameter for name, parameter in net.collect_params().items()}
    for name, parameter in parameters.items():
        parameter.set_data(mx.nd.array(values(name, parameter.shape), dtype=parameter.dtype))
    return parameters


def normalised(pixels, dtype):
    return mx.nd.array((pixels - MEAN) / STD, dtype=dtype)
