"""Each operation's values, and its gradients under a random upstream gradient, in float64 and in Tandem's layouts."""

import torch
import torch.nn.functional as F
from common import drawn, save

cases, tensors = [], {}


def case(name, kind, shapes, function, ranges=None, whole=False, gradients=True, **options):
    ranges = ranges or [(-1, 1)] * len(shapes)
    inputs = [drawn(f"{name}/{i}", shape, *ranges[i]) for i, shape in enumerate(shapes)]
    inputs = [(x.floor() if whole else x).requires_grad_() for x in inputs]
    outputs = function(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    tensors.update({f"{name}/output{i}": y for i, y in enumerate(outputs)})
    if gradients:
        found = torch.autograd.grad(outputs[0], inputs, drawn(f"{name}/upstream", outputs[0].shape), allow_unused=True)
        tensors.update({f"{name}/gradient{i}": torch.zeros(shapes[i]) if g is None else g for i, g in enumerate(found)})
    cases.append(dict(name=name, kind=kind, shapes=shapes, ranges=ranges, whole=whole, gradients=gradients, **options))


def on_maps(function, padding=(0, 0, 0, 0), fill=0):
    top, bottom, left, right = padding
    pad = lambda x: F.pad(x.permute(0, 3, 1, 2), (left, right, top, bottom), value=fill)
    return lambda x, *rest: function(pad(x), *rest).permute(0, 2, 3, 1)


def conv(name, shape, kernel, outputs, stride=(1, 1), padding=(0, 0, 0, 0), groups=1):
    function = on_maps(lambda x, w: F.conv2d(x, w.permute(3, 2, 0, 1), stride=stride, groups=groups), padding)
    window = dict(kernel=kernel, stride=stride, padding=padding, groups=groups)
    case(f"conv, {name}", "conv", [shape, [*kernel, shape[3] // groups, outputs]], function, window=window)


ONE = (1, 1, 1, 1)
conv("3x3 padded", [2, 7, 5, 3], (3, 3), 5, padding=ONE)
conv("3x3 unpadded", [2, 6, 7, 9], (3, 3), 4)
conv("stride 2 on odd sides", [2, 7, 9, 3], (3, 3), 4, (2, 2), ONE)
conv("stride 2 on even sides", [2, 8, 6, 5], (3, 3), 3, (2, 2), ONE)
conv("7x7 stem", [1, 13, 10, 3], (7, 7), 8, (2, 2), (3, 3, 3, 3))
conv("1x1", [3, 5, 3, 17], (1, 1), 9)
conv("1x1 stride 2", [2, 6, 5, 7], (1, 1), 5, (2, 2))
conv("1x1 stride 2 on even sides", [2, 8, 8, 4], (1, 1), 3, (2, 2))
conv("long sums", [2, 12, 12, 32], (3, 3), 8, padding=ONE)
conv("1x7", [1, 4, 9, 3], (1, 7), 4, padding=(0, 0, 3, 3))
conv("uneven strides and padding", [2, 9, 8, 2], (3, 2), 3, (3, 1), (2, 0, 0, 1))
conv("map smaller than the kernel", [3, 2, 1, 8], (3, 3), 8, padding=ONE)
conv("grouped", [2, 5, 6, 6], (3, 3), 9, (2, 2), ONE, groups=3)
conv("depthwise", [2, 7, 5, 11], (3, 3), 11, padding=ONE, groups=11)
conv("depthwise in quads", [2, 36, 13, 4], (3, 3), 4, padding=ONE, groups=4)
conv("1x1, many parts", [2, 26, 25, 2], (1, 1), 1)
conv("depthwise stride 2", [2, 8, 7, 6], (3, 3), 6, (2, 2), ONE, groups=6)
conv("depthwise 7x7", [1, 9, 10, 8], (7, 7), 8, padding=(3, 3, 3, 3), groups=8)
conv("depthwise 5x5, strided and padded as TensorFlow does", [1, 8, 16, 5], (5, 5), 5, (2, 2), (1, 2, 1, 2), groups=5)
conv("depthwise with two filters each", [2, 5, 5, 3], (3, 3), 6, padding=ONE, groups=3)
conv("depthwise with uneven strides", [1, 6, 7, 4], (3, 3), 4, (2, 1), ONE, groups=4)


def pool(name, kind, shape, kernel, stride, padding, function, **options):
    window = dict(kernel=(kernel, kernel), stride=(stride, stride), padding=padding)
    case(f"{kind}, {name}", kind, [shape], on_maps(lambda x: function(x, kernel, stride)), window=window, **options)


padded_max = lambda x, k, s: F.max_pool2d(x, k, s, padding=1)
pool("odd sides", "maxPool", [2, 7, 9, 3], 3, 2, ONE, padded_max)
pool("even sides, all negative", "maxPool", [2, 8, 6, 5], 3, 2, ONE, padded_max, ranges=[(-2, -1)])
pool("ties", "maxPool", [2, 6, 7, 3], 3, 2, ONE, padded_max, ranges=[(0, 3)], whole=True)
pool("2x2 with a row left over", "maxPool", [1, 7, 6, 9], 2, 2, (0, 0, 0, 0), F.max_pool2d)
pool("ceil mode", "maxPool", [2, 8, 6, 3], 3, 2, (0, 1, 0, 1), lambda x, k, s: F.max_pool2d(x, k, s, ceil_mode=True))
pool("ceil mode, padded", "maxPool", [2, 8, 6, 3], 3, 2, (1, 2, 1, 2), lambda x, k, s: F.max_pool2d(x, k, s, 1, ceil_mode=True))
pool("stride 1, ties", "maxPool", [2, 5, 4, 3], 3, 1, ONE, lambda x, k, s: F.max_pool2d(x, k, s, 1), ranges=[(0, 3)], whole=True)
pool("stride past the kernel", "averagePool", [2, 4, 4, 3], 3, 4, (0, 0, 0, 0), F.avg_pool2d)
pool("padded", "averagePool", [2, 5, 7, 3], 3, 1, ONE, lambda x, k, s: F.avg_pool2d(x, k, s, padding=1))
pool("5x5 stride 3", "averagePool", [1, 12, 9, 4], 5, 3, (0, 0, 0, 0), F.avg_pool2d)


def batch_norm(x, scale, shift):
    y = F.batch_norm(x.permute(0, 3, 1, 2), None, None, scale, shift, training=True, eps=1e-5).permute(0, 2, 3, 1)
    return y, x.mean((0, 1, 2)), x.var((0, 1, 2), correction=0)


case("batchNorm", "batchNorm", [[3, 5, 7, 11], [11], [11]], batch_norm)
case("batchNorm, 1x1 maps", "batchNorm", [[5, 1, 1, 4], [4], [4]], batch_norm)
case("batchNorm, long sums", "batchNorm", [[3, 14, 14, 4], [4], [4]], batch_norm)
case("batchNorm, far from zero", "batchNorm", [[2, 6, 5, 3], [3], [3]], batch_norm, [(30, 32), (-1, 1), (-1, 1)])

# PyTorch divides alpha by the number of channels, and Chainer does not.
response_norm = on_maps(lambda x: F.local_response_norm(x, 5, alpha=5e-4, beta=0.75, k=2))
case("response norm", "responseNorm", [[2, 3, 5, 7]], response_norm, [(-200, 200)])

for ta in (False, True):
    for tb in (False, True):
        product = lambda a, b: (a.T if ta else a) @ (b.T if tb else b)
        shapes = [[7, 5] if ta else [5, 7], [3, 7] if tb else [7, 3]]
        case(f"matmul, transposes {ta} {tb}", "matmul", shapes, product, transposeA=ta, transposeB=tb)
        product = lambda a, b: (a.mT if ta else a) @ (b.mT if tb else b)
        case(f"batched matmul, transposes {ta} {tb}", "matmul", [[2, 3, *each] for each in shapes], product, transposeA=ta, transposeB=tb)
for tb in (False, True):
    product = lambda a, b: a @ (b.T if tb else b)
    case(f"matmul with one matrix, transposed {tb}", "matmul", [[2, 3, 5, 8], [4, 8] if tb else [8, 4]], product, transposeA=False, transposeB=tb)
mlp = lambda x, w, b, gamma: x + gamma * F.linear(F.gelu(F.linear(x, w, b)), w, b)
for width in (8, 7):
    case(f"linear layers of {width} with their epilogues", "mlp", [[2, 5, width], [width, width], [width], [width]], mlp)

case("softmax", "composite", [[2, 3, 7]], lambda x: x.softmax(-1), [(-20, 20)], composite=dict(name="softmax"))
layer_norm = lambda x, scale, shift: F.layer_norm(x, scale.shape, scale, shift, 1e-6)
for name, shape, span in [("of tokens", [2, 5, 11], (-1, 1)), ("of a map, far from zero", [2, 3, 4, 136], (30, 32)), ("of vectors", [3, 8], (-1, 1))]:
    ranges = [span, (-1, 1), (-1, 1)]
    case(f"layerNorm {name}", "composite", [shape, shape[-1:], shape[-1:]], layer_norm, ranges, composite=dict(name="layerNorm", epsilon=1e-6))


def attention(heads):
    def function(x):
        parts = x.flatten(1, -2).unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        return F.scaled_dot_product_attention(*parts).transpose(1, 2).reshape(*x.shape[:-1], -1)

    return function


for name, shape, heads, span in [("among tokens", [2, 17, 48], 2, 2), ("over a map", [2, 2, 4, 27], 3, 2), ("with large scores", [1, 5, 12], 1, 7)]:
    case(f"attention {name}", "composite", [shape], attention(heads), [(-span, span)], composite=dict(name="attention", heads=heads))

for axes in ([1, 2], [0, 1, 2], [3], [0, 2]):
    case(f"sum over {axes}", "sum", [[2, 3, 5, 7]], lambda x: x.sum(axes, keepdim=True), axes=axes)
case("max", "max", [[5, 7]], lambda x: x.amax([1], keepdim=True), gradients=False, axes=[1])
case("reshape", "reshape", [[2, 3, 5]], lambda x: x.reshape(5, 6), shape=[5, 6])
case("transpose", "transpose", [[2, 3, 5, 7]], lambda x: x.permute(0, 3, 1, 2), order=[0, 3, 1, 2])
case("concat", "concat", [[2, 3, 1, 5], [2, 3, 1, 1], [2, 3, 1, 3]], lambda *parts: torch.cat(parts, -1))
case("concat on an inner axis", "concat", [[2, 1, 5], [2, 4, 5]], lambda *parts: torch.cat(parts, 1), axis=1)
case("concat on the first axis", "concat", [[3, 4], [2, 4]], lambda *parts: torch.cat(parts, 0), axis=0)
case("slice", "slices", [[2, 6, 5]], lambda x: x[:, 1:3], pieces=[[1, 2, 1]])
overlapping = lambda x: x[:, 1:3, :] + x[:, 2:4, :] + x[:, 4:6, :]
case("slices that overlap", "slices", [[2, 6, 4]], overlapping, pieces=[[1, 2, 1], [2, 2, 1], [4, 2, 1]])
case("lookup", "lookup", [[11, 3], [2, 3, 5]], lambda table, at: table[at.long()], [(-99, 99), (0, 11)], whole=True, gradients=False)

WIDE, POSITIVE = (-8, 8), (0.5, 3)
for name, function, span in [
    ("exp", torch.exp, (-2, 2)),
    ("log", torch.log, POSITIVE),
    ("sqrt", torch.sqrt, POSITIVE),
    ("sigmoid", torch.sigmoid, WIDE),
    ("relu", F.relu, WIDE),
    ("relu6", F.relu6, WIDE),
    ("erf", torch.erf, (-4, 4)),
    ("gelu", F.gelu, WIDE),
    ("silu", F.silu, WIDE),
    ("hardSigmoid", F.hardsigmoid, WIDE),
    ("hardSwish", F.hardswish, WIDE),
]:
    case(name, "map", [[3, 5, 7]], function, [span], operator=name)
case("relu6 at its corners", "map", [[61]], F.relu6, [WIDE], whole=True, operator="relu6")
for name, function in [("gelu", F.gelu), ("silu", F.silu)]:
    case(f"{name}, far from zero", "map", [[61]], function, [(-200, 200)], operator=name)
case("hardSwish at its corners", "map", [[61]], F.hardswish, [WIDE], whole=True, operator="hardSwish")
case("power", "map", [[5, 7]], lambda x: x**-0.75, [POSITIVE], operator="power", constant=-0.75)
for name, function in [("add", torch.add), ("subtract", torch.sub), ("multiply", torch.mul), ("divide", torch.div)]:
    for shapes in ([[2, 3, 5], [2, 3, 5]], [[2, 3, 5, 7], [7]], [[3, 1, 5], [2, 1]], [[5, 3], []]):
        case(f"{name} {shapes}", "map", shapes, function, [(-1, 1), POSITIVE], operator=name)
for name, function in [("greater", torch.gt), ("equal", torch.eq)]:
    case(name, "map", [[5, 7], [7]], function, [(0, 3)] * 2, whole=True, gradients=False, operator=name)
where = lambda condition, a, b: torch.where(condition != 0, a, b)
case("where", "map", [[5, 1], [5, 7], [7]], where, [(0, 2), WIDE, WIDE], whole=True, operator="where")
case("a value used twice", "gate", [[2, 3, 5], [2, 1, 5]], lambda x, y: F.relu(x * torch.sigmoid(y) + x))


def scores(labels, weights):
    def function(logits):
        target, weight = torch.tensor(labels), torch.tensor(weights).double()
        ranked = logits.argsort(dim=1, descending=True, stable=True)
        hits = [((ranked[:, :k] == target[:, None]).any(1) * weight).sum() for k in (1, 5)]
        return (F.cross_entropy(logits, target, reduction="none") * weight).sum(), *hits

    return function


labels, weights = [i * 5 % 9 for i in range(23)], [0 if i % 7 == 6 else 1 for i in range(23)]
for name, span, whole in [("plain", (-3, 3), False), ("large logits", (-500, 500), False), ("ties", (0, 2), True)]:
    case(f"scores, {name}", "scores", [[23, 9]], scores(labels, weights), [span], whole, labels=labels, weights=weights)

save("operations", {"cases": cases}, tensors)
