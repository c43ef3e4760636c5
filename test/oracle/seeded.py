"""Tandem's seeded formula, and where values go. It needs NumPy alone."""

import os
from pathlib import Path

import numpy as np

VALUES = Path(__file__).parent / "values"
DATA = Path(os.environ.get("TANDEM_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))


def mix(word):
    word = (word ^ (word >> 16)) * 0x7FEB352D & 0xFFFFFFFF
    word = (word ^ (word >> 15)) * 0x846CA68B & 0xFFFFFFFF
    return word ^ (word >> 16)


def drawn(name, shape, low=-1.0, high=1.0):
    """Uniform float32 values that depend on the name alone."""
    key = 0
    for letter in name:
        key = mix((key + 0x9E3779B9 & 0xFFFFFFFF) ^ ord(letter))
    indices = np.arange(int(np.prod(shape)), dtype=np.uint64)
    uniform = (mix(np.uint64(key) ^ mix(indices)) >> 8) / 2**24
    return (low + (high - low) * uniform).astype(np.float32).reshape(shape)
