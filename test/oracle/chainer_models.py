"""Logits and gradients of the ChainerMN script's five models and the Food-101 script's two, in float64."""

from unittest import mock

import chainer
import numpy as np
from chainer_scripts import CHAINERMN, CLASSES, VERSIONS, create, evaluate, fill
from foreign import batch, first_values, matrices_of, measure, save

# The count and size of the pictures. All but alex and the Food-101 ResNet end in a pool of a fixed size.
CASES = {
    "alex": (2, (70, 101)),
    "nin": (2, (227, 227)),
    "googlenet": (2, (224, 224)),
    "googlenetbn": (4, (224, 224)),
    "resnet50_chainer": (2, (224, 224)),
    "resnet50_food101": (4, (45, 66)),
    "mobilenetv2_food101": (2, (224, 224)),
}
# ChainerMN's models are given (pixels - mean image) / 255. A far smaller divisor makes local response norm matter.
MEAN, STD = 120, 4


def run(case):
    name, count, size, dropouts = case["model"], case["count"], case["size"], []
    with chainer.using_config("dtype", np.dtype(np.float64)):
        model = create(name, size)
        fill(model, first_values)
        pixels, labels = batch(count, size, 1000 if name in CHAINERMN else CLASSES)
        pictures = pixels.astype(np.float64)
        if name in CHAINERMN:
            pictures = (pictures - MEAN) / STD
        logits = evaluate(model, pictures)

        def keep_everything(x, ratio=0.5):
            dropouts.append(ratio)
            return x

        model.cleargrads()
        with mock.patch("chainer.functions.dropout", keep_everything):
            loss = model(pictures, labels)
        loss.backward()
        parameters = {key[1:]: parameter for key, parameter in model.namedparams()}
        case.update(dropouts=dropouts, matrices=matrices_of(parameters))
        return logits, loss.array, {key: p.grad for key, p in parameters.items() if p.grad is not None}


cases = [dict(model=name, count=count, size=size) for name, (count, size) in CASES.items()]
for case in cases:
    if case["model"] in CHAINERMN:
        case.update(mean=[MEAN / 255] * 3, std=[STD / 255] * 3)
save("chainer", dict(versions=VERSIONS, cases=cases), measure(cases, run))
