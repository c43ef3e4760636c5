"""What the MXNet and Chainer oracles share. test/support/foreign.ts is its other side."""

import gzip
import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from seeded import VALUES, drawn

FIXTURES = Path(__file__).parents[1] / "fixtures" / "foreign"
KEPT_LOGITS, KEPT_GRADIENTS = 10, 4


def value_range(name, shape):
    if len(shape) > 1:
        # Chainer's depthwise filters are [1, channels, height, width].
        bound = (6 / np.prod(shape[2 if shape[0] == 1 else 1 :])) ** 0.5
        return -bound, bound
    # With shifts about 0, a deep network with batch norm magnifies rounding to several per cent of its gradients.
    return (0.5, 1.5) if name.endswith(("gamma", "beta", "_var")) else (-0.3, 0.3)


def first_values(name, shape):
    return drawn(name, shape, *value_range(name, shape))


def repeating_values(name, shape):
    """A short run of values over and over, so that a whole model compresses to little."""
    period = int(drawn(f"period {name}", (), 0, 6)) * 6 + 11
    run = drawn(name, (period,), *value_range(name, shape))
    # A mean would add up over the repeats, and drown the picture.
    return np.resize(run if name.endswith(("gamma", "_var")) else run - run.mean(), shape)


def batch(count, size, classes=2):
    """Pixels from 0 to 255, channels first, and labels."""
    pixels = np.floor(drawn("pixels0", (count, *size, 3), 0, 255)).transpose(0, 3, 1, 2)
    return pixels, drawn("labels0", (count,), 0, classes).astype(np.int32)


def summary(name, gradient):
    """Its root mean square, and its values at a few drawn places."""
    places = (drawn(f"places {name}", (KEPT_GRADIENTS,), 0, 1).astype(np.float64) * gradient.size).astype(int)
    return [np.sqrt(np.mean(np.square(gradient, dtype=np.float64))), *gradient.ravel()[places]]


def matrices_of(parameters):
    """The shapes that may depend on the pictures' size."""
    return {name: parameter.shape for name, parameter in parameters.items() if len(parameter.shape) == 2}


def measure(cases, run):
    """`run` gives a case's logits in evaluation, and in training its loss and its gradients by name."""
    tensors = {}
    for case in cases:
        logits, loss, gradients = run(case)
        rows = [summary(name, gradients[name]) for name in sorted(gradients)]
        measured = dict(logits=logits[:, :KEPT_LOGITS], loss=[loss], gradients=rows)
        tensors.update({f"{case['model']}/{key}": value for key, value in measured.items()})
    return tensors


def save(name, description, tensors):
    stored = {key: np.ascontiguousarray(tensor, dtype=np.float32) for key, tensor in tensors.items()}
    save_file(stored, str(VALUES / f"{name}.safetensors"), {"description": json.dumps(description)})


def save_compressed(path, content):
    path.write_bytes(gzip.compress(content, mtime=0))


def save_json(name, content):
    save_compressed(VALUES / f"{name}.json.gz", json.dumps(content, separators=(",", ":")).encode())
