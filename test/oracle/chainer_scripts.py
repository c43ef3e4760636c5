"""The models of the two Chainer scripts, from their own checkouts: those of ChainerMN and chainer-food-101-revised."""

import sys
from pathlib import Path
from unittest import mock

import chainer
import chainer.links as L
import chainercv
import numpy as np
from chainercv.links.model import resnet

if len(sys.argv) != 3:
    sys.exit(f"Usage: {sys.argv[0]} CHAINERMN_CHECKOUT FOOD101_CHECKOUT")
sys.path += [str(Path(sys.argv[1], "examples", "imagenet")), sys.argv[2]]

import network_mobilenet
import network_resnet
from models_v2 import alex, googlenet, googlenetbn, nin, resnet50

VERSIONS = f"Chainer {chainer.__version__}, ChainerCV {chainercv.__version__}"
CLASSES = 10


def chainercv_resnet50(arch="fb"):
    """With every tensor made, as in ChainerCV's published file."""
    model = resnet.resnet.ResNet50(arch=arch)
    model(np.zeros((2, 3, 32, 32), chainer.get_dtype()))
    return model


def food101_resnet():
    with mock.patch.object(resnet, "ResNet50", lambda pretrained_model: chainercv_resnet50()):
        return L.Classifier(network_resnet.ResNet50(CLASSES))


CHAINERMN = {
    "alex": alex.Alex,
    "nin": nin.NIN,
    "googlenet": googlenet.GoogLeNet,
    "googlenetbn": googlenetbn.GoogLeNetBN,
    "resnet50_chainer": resnet50.ResNet50,
}
MODELS = {
    **CHAINERMN,
    "resnet50_food101": food101_resnet,
    "mobilenetv2_food101": lambda: L.Classifier(network_mobilenet.MobileNetV2(CLASSES)),
}


def evaluate(model, pictures):
    """The logits, which ChainerMN's models only give to `accuracy`."""
    with chainer.using_config("train", False), mock.patch("chainer.functions.accuracy") as accuracy:
        if isinstance(model, L.Classifier):
            return model.predictor(pictures).array
        model(pictures, np.zeros(len(pictures), np.int32))
        return accuracy.call_args[0][0].array


def create(name, size=None):
    """Chainer makes a layer's tensors when it first sees an input."""
    model = MODELS[name]()
    size = size or [getattr(model, "insize", 224)] * 2
    evaluate(model, np.zeros((1, 3, *size), chainer.get_dtype()))
    return model


def fill(model, values):
    """Each tensor's values follow from its name in a file of `save_npz`."""
    for name, array in chainer.serializers.npz.serialize(model).items():
        if array.ndim > 0:
            array[...] = values(name, array.shape)
