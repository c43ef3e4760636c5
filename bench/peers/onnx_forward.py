"""The peer of `tandem bench --forward`: ONNX Runtime on PyTorch's export of timm's model, for this one batch size.

Options: model, size, batchSize.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from turns import answer_turns, options, peak_memory

args = options()
SHAPE = (args.batchSize, 3, args.size, args.size)


def export(file):
    """In a process of its own, so that PyTorch's memory and threads do not count."""
    import torch
    from timm_models import create_model

    sys.stdout = sys.stderr
    model = create_model(args.model, args.size).eval()
    torch.onnx.export(model, (torch.zeros(SHAPE),), file, input_names=["input"], external_data=False)
    return sum(parameter.numel() for parameter in model.parameters())


with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
    file = str(Path(folder) / "model.onnx")
    parameters = pool.submit(export, file).result()
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
images = np.random.default_rng(0).standard_normal(SHAPE, np.float32)


def measure(steps):
    start = time.perf_counter()
    for _ in range(steps):
        session.run(None, {"input": images})
    return {
        "imagesPerSecond": steps * args.batchSize / (time.perf_counter() - start),
        "peakMemoryBytes": peak_memory(),
        "parameters": parameters,
        "description": f"ONNX Runtime {onnxruntime.__version__}",
    }


answer_turns(measure)
