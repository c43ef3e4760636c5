"""Prints the HLO of a training step as a user of JAX would write it: channels last, fp32 weights and statistics, SGD.

Options: model, size, batchSize, precision.
"""

import jax
import jax.numpy as jnp
from jax import lax, nn
from turns import options

args = options()
CLASSES = 1000
STORED = jnp.bfloat16 if args.precision == "mixed" else jnp.float32


class Layers:
    """`weight` gives the next parameter, of a shape."""

    def __init__(self, weight):
        self.weight, self.statistics = weight, []

    def conv(self, x, channels, side=1, stride=1, groups=1, pad=None):
        kernel = self.weight(side, side, x.shape[-1] // groups, channels).astype(STORED)
        padding = [(side // 2 if pad is None else pad,) * 2] * 2
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, kernel, (stride,) * 2, padding, None, None, layout, groups)

    def biased(self, x):
        return x + self.weight(x.shape[-1]).astype(x.dtype)

    def linear(self, x, channels):
        return self.biased(x @ self.weight(x.shape[-1], channels).astype(x.dtype))

    def norm(self, x, axes=-1):
        wide = x.astype(jnp.float32)
        mean = wide.mean(axes, keepdims=True)
        variance = jnp.maximum(0, jnp.square(wide).mean(axes, keepdims=True) - jnp.square(mean))
        if axes != -1:
            self.statistics += [mean, variance]
        return self.biased((wide - mean) * (lax.rsqrt(variance + 1e-5) * self.weight(x.shape[-1]))).astype(x.dtype)

    def conv_norm(self, x, *shape):
        return self.norm(self.conv(x, *shape), (0, 1, 2))

    def mlp(self, x):
        return self.linear(nn.gelu(self.linear(self.norm(x), 4 * x.shape[-1]), approximate=False), x.shape[-1])


def pooled(x):
    return x.astype(jnp.float32).mean((1, 2))


def resnet(net, x, groups=1, squeezes=False):
    x = nn.relu(net.conv_norm(x, 64, 7, 2))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), ((0, 0), (1, 1), (1, 1), (0, 0)))
    for stage, depth in enumerate((3, 4, 6, 3)):
        inner, outer = (64 if groups == 1 else 128) << stage, 256 << stage
        for index in range(depth):
            stride = 2 if stage > 0 and index == 0 else 1
            y = nn.relu(net.conv_norm(nn.relu(net.conv_norm(x, inner)), inner, 3, stride, groups))
            y = net.conv_norm(y, outer)
            if squeezes:
                y *= nn.sigmoid(net.linear(nn.relu(net.linear(pooled(y), outer // 16)), outer)).astype(STORED)[:, None, None]
            x = nn.relu(y + (net.conv_norm(x, outer, 1, stride) if index == 0 else x))
    return pooled(x)


def mobilenet(net, x):
    x = nn.relu6(net.conv_norm(x, 32, 3, 2))
    stages = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1))
    for expansion, channels, depth, stride in stages:
        for index in range(depth):
            wide = expansion * x.shape[-1]
            y = x if expansion == 1 else nn.relu6(net.conv_norm(x, wide))
            y = net.conv_norm(nn.relu6(net.conv_norm(y, wide, 3, 1 if index else stride, wide)), channels)
            x = x + y if index else y
    return pooled(nn.relu6(net.conv_norm(x, 1280)))


def vit(net, x, width=384, heads=6):
    x = net.biased(net.conv(x, width, 16, 16, pad=0)).reshape(len(x), -1, width)
    x = jnp.concatenate([jnp.broadcast_to(net.weight(1, 1, width).astype(STORED), (len(x), 1, width)), x], 1)
    x += net.weight(*x.shape[1:]).astype(STORED)
    for _ in range(12):
        parts = net.linear(net.norm(x), 3 * width).reshape(*x.shape[:2], 3, heads, -1)
        x += net.linear(nn.dot_product_attention(*jnp.unstack(parts, axis=2)).reshape(x.shape), width)
        x += net.mlp(x)
    return net.norm(x)[:, 0].astype(jnp.float32)


def convnext(net, x):
    for stage, depth in enumerate((3, 3, 9, 3)):
        width = 96 << stage
        if stage == 0:
            x = net.norm(net.biased(net.conv(x, width, 4, 4, pad=0)))
        else:
            x = net.biased(net.conv(net.norm(x), width, 2, 2, pad=0))
        for _ in range(depth):
            x += net.mlp(net.biased(net.conv(x, width, 7, 1, width))) * net.weight(width).astype(STORED)
    return net.norm(pooled(x))


BODIES = {
    "resnet50": resnet,
    "seresnext50_32x4d": lambda net, x: resnet(net, x, groups=32, squeezes=True),
    "mobilenetv2_100": mobilenet,
    "vit_small_patch16_224": vit,
    "convnext_tiny": convnext,
}


def forward(weight, pixels):
    net = Layers(weight)
    x = (pixels / 255 - jnp.array([0.485, 0.456, 0.406])) / jnp.array([0.229, 0.224, 0.225])
    return net.linear(BODIES[args.model](net, x.astype(STORED)), CLASSES), net.statistics


def step(weights, velocities, running, pixels, labels, rate):
    def loss_of(weights):
        remaining = iter(weights)
        logits, statistics = forward(lambda *_: next(remaining), pixels)
        loss = -(nn.log_softmax(logits) * nn.one_hot(labels, CLASSES)).sum(1).mean()
        return loss, (statistics, (logits.argmax(1) == labels).sum())

    (loss, (statistics, hits)), gradients = jax.value_and_grad(loss_of, has_aux=True)(weights)
    velocities = jax.tree.map(lambda v, g, w: 0.9 * v + g + 1e-4 * w, velocities, gradients, weights)
    weights = jax.tree.map(lambda w, v: w - rate * v, weights, velocities)
    return weights, velocities, jax.tree.map(lambda r, s: 0.9 * r + 0.1 * s, running, statistics), loss, hits


def declare(*shape):
    weights.append(jax.ShapeDtypeStruct(shape, jnp.float32))
    return jnp.zeros(shape)


weights = []
pixels = jax.ShapeDtypeStruct((args.batchSize, args.size, args.size, 3), jnp.uint8)
_, running = jax.eval_shape(lambda x: forward(declare, x), pixels)
labels = jax.ShapeDtypeStruct((args.batchSize,), jnp.int32)
traced = jax.jit(step, donate_argnums=(0, 1, 2)).trace(weights, weights, running, pixels, labels, 0.1)
print(traced.lower(lowering_platforms=("cuda",)).compiler_ir("hlo").as_hlo_text(print_large_constants=True))
