"""Tandem's CUDA step without TensorFlow: the HLO that it makes, run by JAX's client. A turn is a number of steps.

Options: file (see ../xla/export.ts); values, the parameters' bytes end to end, with their lengths; batchSize.
"""

import json
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from jax._src.interpreters import mlir
from jax._src.lib import _jax, xla_client
from jax._src.lib.mlir import ir
from turns import PROFILED_STEPS, answer_turns, options, peak_memory

TYPES = {"f32": np.float32, "i32": np.int32, "ui8": np.uint8}

args = options()
step = json.loads(Path(args.file).read_text())
device = jax.devices()[0]
with mlir.make_ir_context():
    hlo = xla_client.hlo.hlo_module_from_text(step["hlo"]).as_serialized_hlo_module_proto()
    module = ir.Module.parse(_jax.mlir.hlo_to_stablehlo(hlo))
    tensors = [ir.RankedTensorType(each.type) for each in ir.SymbolTable(module.operation)["main"].arguments]
    layouts = [(tensor.shape, TYPES[str(tensor.element_type)]) for tensor in tensors]
    executable = device.client.compile_and_load(module, xla_client.DeviceList((device,)), xla_client.CompileOptions())

with open(args.values, "rb") as file:
    first = [
        np.fromfile(file, dtype, length).reshape(shape) if length else np.zeros(shape, dtype)
        for length, (shape, dtype) in zip(args.lengths, layouts)
    ]
arguments = jax.device_put(first, device)
fed = [index for index, each in enumerate(step["parameters"]) if each["kind"] == "input"]
written = [index for index, each in enumerate(step["parameters"]) if each["isWritten"]]


def run(steps):
    """As Tandem's session does, it copies the next pictures while a step runs, and then waits for that step's loss."""
    for _ in range(steps):
        results = executable.execute(arguments)
        following = jax.device_put([first[index] for index in fed], device)
        for index, value in zip(fed + written, following + results[-len(written) :]):
            arguments[index] = value
        loss = results[step["loss"]].item()
    return loss / args.batchSize


def measure(steps):
    start = time.perf_counter()
    loss = run(steps)
    seconds = time.perf_counter() - start
    if not np.isfinite(loss):
        raise ArithmeticError("the loss is not finite")
    return {
        "imagesPerSecond": steps * args.batchSize / seconds,
        "loss": loss,
        "peakMemoryBytes": peak_memory(),
        "deviceMemoryBytes": (device.memory_stats() or {}).get("peak_bytes_in_use", 0),
        "description": f"Tandem's HLO in the XLA of JAX {jax.__version__}, {device.device_kind}",
    }


def profile():
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            run(PROFILED_STEPS)
        trace = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
    streams = [line for plane in trace.planes if "GPU" in plane.name for line in plane.lines if "Stream" in line.name]
    return [(event.name, event.duration_ns / 1e9) for line in streams for event in line.events]


answer_turns(measure, profile)
