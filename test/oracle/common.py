"""What the PyTorch oracle scripts share."""

import json

import numpy as np
import PIL
import seeded
import timm
import torch
from safetensors.torch import save_file

DATA, VALUES = seeded.DATA, seeded.VALUES
VERSIONS = f"PyTorch {torch.__version__}, timm {timm.__version__}, Pillow {PIL.__version__}"


def drawn(name, shape, low=-1.0, high=1.0):
    """Uniform float32 values that depend on the name alone, as float64."""
    return torch.from_numpy(np.asarray(seeded.drawn(name, shape, low, high))).double()


def save(name, description, tensors=None):
    text = json.dumps({"versions": VERSIONS, **description})
    stored = {key: tensor.detach().float().contiguous().clone() for key, tensor in (tensors or {}).items()}
    save_file(stored, VALUES / f"{name}.safetensors", {"description": text})
