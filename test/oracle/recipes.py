"""The picture operations, initialisers and updates that the four scripts use, by the libraries that they use."""

import base64
import json
import random
from pathlib import Path

import chainer
import chainercv
import cv2
import mxnet as mx
import numpy as np
import PIL
from chainercv.links.model.ssd import random_distort
from PIL import Image, ImageEnhance

random.seed(0)
np.random.seed(0)
mx.random.seed(0)


def stored(pixels, **options):
    pixels = np.clip(np.round(np.asarray(pixels, float)), 0, 255).astype(np.uint8)
    return dict(options, height=pixels.shape[0], width=pixels.shape[1], data=base64.b64encode(pixels.tobytes()).decode())


def spread(rows):
    return dict(count=len(rows), means=np.mean(rows, 0).tolist(), deviations=np.std(rows, 0).tolist())


def scripted(draws, function):
    """Calls `function` with `random` giving these numbers in turn."""
    kept = random.randrange, random.uniform, random.randint
    random.randrange = random.uniform = random.randint = lambda *_: draws.pop(0)
    result = function()
    random.randrange, random.uniform, random.randint = kept
    return result


# Noise, at which resizers differ most, kept from black and white so that no filter's overshoot is clipped.
noise = np.random.randint(48, 208, (14, 19, 3)).astype(np.uint8)
colours = np.random.randint(0, 256, (10, 12, 3)).astype(np.uint8)
colours[0, :3] = [[0, 0, 0], [255, 255, 255], [90, 90, 90]]
channels_first = lambda pixels: pixels.transpose(2, 0, 1).astype(np.float32)

resized = []
for interpolation, of_pillow, of_opencv in [
    ("nearest", Image.NEAREST, cv2.INTER_NEAREST),
    ("box", Image.BOX, cv2.INTER_AREA),
    ("bilinear", Image.BILINEAR, cv2.INTER_LINEAR),
    ("bicubic", Image.BICUBIC, cv2.INTER_CUBIC),
    ("lanczos", Image.LANCZOS, cv2.INTER_LANCZOS4),
]:
    # No output pixel's centre lies between two of the source, where Pillow's rounding errors would pick the nearest.
    for size in [(8, 6), (22, 16)]:
        resized.append(stored(Image.fromarray(noise).resize(size, of_pillow), resizer="pillow", interpolation=interpolation))
        resized.append(stored(cv2.resize(noise, size, interpolation=of_opencv), resizer="opencv", interpolation=interpolation))

turned = [
    stored(Image.fromarray(noise).rotate(degrees, Image.BILINEAR, expand, fillcolor=(grey,) * 3), degrees=degrees, expands=expand, grey=grey)
    for degrees, expand, grey in [(10, False, 0), (-7, False, 0), (37, True, 200), (-90, True, 9), (-61, True, 31)]
]

enhanced = [
    stored(enhancer(Image.fromarray(colours)).enhance(factor), name=name, amount=factor)
    for name, enhancer in dict(brightness=ImageEnhance.Brightness, contrast=ImageEnhance.Contrast, saturation=ImageEnhance.Color).items()
    for factor in (0.57, 1.43)
]

# `random_distort` asks: brightness?, contrast first?, contrast?, saturation?, hue? Its hue counts two degrees.
distorted = [
    stored(scripted(draws, lambda: random_distort(channels_first(colours))).transpose(1, 2, 0), name=name, amount=amount)
    for name, amount, draws in [
        ("brightness", -20.4, [1, -20.4, 1, 0, 0, 0]),
        ("contrast", 1.37, [0, 1, 1, 1.37, 0, 0]),
        ("saturation", 0.6, [0, 1, 0, 1, 0.6, 0]),
        ("saturation", 1.5, [0, 1, 0, 1, 1.5, 0]),
        ("hue", 36, [0, 1, 0, 0, 1, 18]),
        ("hue", -22, [0, 1, 0, 0, 1, -11]),
    ]
]

COUNT = 20_000
BLANK = np.zeros((1, 300, 500), np.uint8)


def food_crop():
    found = chainercv.transforms.random_sized_crop(BLANK, (0.3, 0.8), (0.8, 1.25), return_param=True)[1]
    rows, columns = found["y_slice"], found["x_slice"]
    return rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start


def gluon_crop(picture=mx.nd.zeros((300, 500, 1), dtype="uint8")):
    left, top, width, height = mx.image.random_size_crop(picture, (1, 1), (0.08, 1), (3 / 4, 4 / 3), interp=0)[1]
    return top, left, height, width


def zoomed_out():
    canvas, found = chainercv.transforms.random_expand(BLANK, random.choice([1, 1.5]), return_param=True)
    return (found["y_offset"], found["x_offset"], *canvas.shape[1:])


spreads = dict(
    food101=spread([food_crop() for _ in range(COUNT)]),
    gluon=spread([gluon_crop() for _ in range(COUNT)]),
    zoomOut=spread([zoomed_out() for _ in range(COUNT)]),
    distortion=spread([random_distort(channels_first(np.array([[[200, 120, 60]]]))).ravel() for _ in range(COUNT)]),
)

evaluated = dict(
    gluon=stored(mx.image.center_crop(mx.image.resize_short(mx.nd.array(noise, dtype="uint8"), 8, 2), (7, 7))[0].asnumpy()),
    food101=stored(chainercv.transforms.resize(channels_first(noise), (7, 7)).transpose(1, 2, 0)),
)


def first_weights(recipe, model, values, groups=1):
    return dict(recipe=recipe, model=model, shape=values.shape, groups=groups, deviation=float(values.std()), most=float(abs(values).max()))


def of_mxnet(initialiser, shape):
    values = mx.nd.zeros(shape)
    initialiser(mx.init.InitDesc("weight"), values)
    return values.asnumpy()


FILTER, MATRIX = (96, 64, 3, 3), (200, 300)
xavier = mx.init.Xavier(rnd_type="uniform", factor_type="out", magnitude=2)
links = chainer.links
initialised = [
    first_weights("gluon", "resnet18_v1", of_mxnet(xavier, FILTER)),
    first_weights("gluon", "resnet18_v1", of_mxnet(xavier, MATRIX)),
    first_weights("gluon", "mobilenet1.0", of_mxnet(xavier, (4096, 1, 3, 3)), 4096),
    first_weights("gluon", "vgg11", of_mxnet(mx.gluon.model_zoo.vision.vgg11().features[0].weight.init, FILTER)),
    first_weights("chainermn", "alex", links.Convolution2D(64, 96, 3).W.array),
    first_weights("chainermn", "alex", links.Linear(300, 200).W.array),
    first_weights("chainermn", "nin", links.Convolution2D(64, 96, 3, initialW=chainer.initializers.HeNormal()).W.array),
    first_weights("food101", "mobilenetv2_food101", links.DepthwiseConvolution2D(4096, 1, 3).W.array.swapaxes(0, 1), 4096),
]

RATES, GRADIENTS = [0.1, 0.1, 0.01, 0.01], [1, -0.5, 2, 0.25]


def mxnet_steps(name, decay):
    optimizer, weight, weights = mx.optimizer.create(name, momentum=0.9, wd=decay), mx.nd.ones(1), []
    state = optimizer.create_state(0, weight)
    for rate, gradient in zip(RATES, GRADIENTS):
        optimizer.set_learning_rate(rate)
        optimizer.update(0, weight, mx.nd.array([gradient]), state)
        weights.append(float(weight.asscalar()))
    return weights


def chainer_steps():
    optimizer, link, weights = chainer.optimizers.MomentumSGD(), chainer.Link(), []
    with link.init_scope():
        link.w = chainer.Parameter(np.ones(1, np.float32))
    optimizer.setup(link)
    for optimizer.lr, gradient in zip(RATES, GRADIENTS):
        link.w.grad = np.array([gradient], np.float32)
        optimizer.update()
        weights.append(float(link.w.array))
    return dict(weights=weights, velocity=float(link.w.update_rule.state["v"]))


updates = [
    dict(name="MXNet's SGD", decay=0.05, nesterov=False, weights=mxnet_steps("sgd", 0.05)),
    dict(name="Chainer's MomentumSGD", decay=0, nesterov=False, **chainer_steps()),
    dict(name="MXNet's NAG", decay=0, nesterov=True, weights=mxnet_steps("nag", 0)),
]

values = dict(
    versions=", ".join(f"{module.__name__} {module.__version__}" for module in (PIL, cv2, chainer, chainercv, mx)),
    noise=stored(noise),
    colours=stored(colours),
    resized=resized,
    turned=turned,
    enhanced=enhanced,
    distorted=distorted,
    spreads=spreads,
    evaluated=evaluated,
    initialised=initialised,
    steps=dict(rates=RATES, gradients=GRADIENTS, updates=updates),
)
(Path(__file__).parent / "values" / "recipes.json").write_text(json.dumps(values, indent=2) + "\n")
