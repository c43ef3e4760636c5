"""Logits and gradients of one model of each family in Gluon's zoo, in float64."""

import mxnet as mx
from foreign import batch, first_values, matrices_of, measure, save
from gluon_zoo import MEAN, STD, VERSIONS, create, fill, normalised
from mxnet import autograd, gluon

CLASSES = 10
# The count and size of the pictures. DenseNet, SqueezeNet and Inception end in a pool of a fixed size.
CASES = {
    "resnet18_v1": (4, (45, 66)),
    "resnet50_v1": (4, (45, 66)),
    "resnet18_v2": (4, (45, 66)),
    "resnet50_v2": (4, (45, 66)),
    "resnet18_v1_thumbnail": (4, (13, 18)),
    "resnet18_v2_thumbnail": (4, (13, 18)),
    "vgg11": (2, (37, 66)),
    "vgg11_bn": (4, (37, 66)),
    "alexnet": (2, (70, 97)),
    "densenet121": (2, (224, 224)),
    "squeezenet1.0": (2, (224, 224)),
    "squeezenet1.1": (2, (224, 224)),
    "inceptionv3": (2, (299, 299)),
    "mobilenet0.75": (4, (70, 97)),
    "mobilenetv2_0.75": (4, (70, 97)),
}


def run(case):
    name, count, size, dropouts = case["model"], case["count"], case["size"], []
    net = create(name, CLASSES, size)
    net.cast("float64")
    parameters = fill(net, first_values)
    pixels, labels = batch(count, size, CLASSES)
    logits = net(normalised(pixels, "float64")).asnumpy()

    def keep_everything(block):
        if isinstance(block, gluon.nn.Dropout):
            dropouts.append(block._rate)
            block._rate = 0

    net.apply(keep_everything)
    case.update(dropouts=dropouts, matrices=matrices_of(parameters))
    # Gluon keeps this shift at 0. Evaluation had a drawn one, as after training in symbolic mode.
    if "_v2" in name:
        parameters["batchnorm0_beta"].data()[:] = 0
    with autograd.record():
        loss = gluon.loss.SoftmaxCrossEntropyLoss()(net(normalised(pixels, "float64")), mx.nd.array(labels)).mean()
    loss.backward()
    return logits, loss.asscalar(), {key: p.grad().asnumpy() for key, p in parameters.items() if p.grad_req != "null"}


normalisation = dict(mean=list(MEAN.ravel() / 255), std=list(STD.ravel() / 255))
cases = [dict(model=name, count=count, size=size, **normalisation) for name, (count, size) in CASES.items()]
save("gluon", dict(versions=VERSIONS, cases=cases), measure(cases, run))
