"""The peer of `tandem bench --forward`: ONNX Runtime on PyTorch's export of timm's model, for this one batch size.

Options: model, size, batchSize.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
from turns import answer_turns, options, peak_memory

args = options()
SHAPE = (args.batchSize, 3, args.size, args.size)

with tempfile.TemporaryDirectory() as folder:
    file = str(Path(folder) / "model.onnx")
    # In a process of its own, so that PyTorch's memory and threads do not count.
    export = [sys.executable, Path(__file__).with_name("onnx_export.py"), json.dumps({**vars(args), "file": file})]
    parameters = int(subprocess.check_output(export))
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
