"""Writes PyTorch's export of timm's model for one batch size, and prints its number of parameters.

Options: model, size, batchSize, file.
"""

import contextlib
import sys

import torch
from timm_models import create_model
from turns import options

args = options()
model = create_model(args.model, args.size).eval()
images = torch.zeros(args.batchSize, 3, args.size, args.size)
with contextlib.redirect_stdout(sys.stderr):
    torch.onnx.export(model, (images,), args.file, input_names=["input"], external_data=False)
print(sum(parameter.numel() for parameter in model.parameters()))
