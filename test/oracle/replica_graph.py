"""Gives the graph for several GPUs to TensorFlow's own tools. It stores nothing, and needs no GPU."""

import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

# oneDNN's kernels are not the GPU's, and refuse its explicit padding.
os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="2")
import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.core.protobuf import device_properties_pb2
from tensorflow.python.grappler import cluster, tf_optimizer

tf.disable_eager_execution()

CARDS = 4
BATCH = 2 * CARDS
STEPS = 3

# It writes the graphs and, for the last of them, what the same steps give on one CPU.
WRITER = """
import { writeFileSync } from 'node:fs';
const [folder, cards, batch, steps] = process.argv.slice(1).map((text, index) => (index ? Number(text) : text));
const from = async (...files) => Object.assign({}, ...(await Promise.all(files.map((file) => import(`./dist/${file}.js`)))));
const t = await from('src/backends/tensorflow/lower', 'src/backends/tensorflow/protobuf', 'src/graph/program', 'src/util/records',
  'src/train/programs/programs', 'src/settings/settings', 'src/train/run/run', 'src/models/initialise', 'src/models/layers', 'src/models/heads',
  'src/models/registry', 'node/host/backends/tensorflow/open', 'node/host/backends/tensorflow/runtime');
const devices = Array.from({ length: cards }, (_, index) => `/device:GPU:${index}`);
const specOf = (model, settings) => t.trainingSpec({ ...t.DEFAULTS, size: [32, 32], optimizer: 'sgd', ...settings }, 10, model);
const setOf = (spec) => t.programSet({ step: t.stepProgram(spec, batch), evaluate: t.evaluateProgram(spec, batch) }, spec.precision);
function write(name, spec, options, more) {
  const { nodes, ...rest } = t.lowerProgramSet(setOf({ ...spec, replicas: cards }), devices, options);
  writeFileSync(`${folder}/${name}.pb`, t.encodeGraph(nodes));
  writeFileSync(`${folder}/${name}.json`, JSON.stringify({ ...rest, ...more }, (_, x) => (ArrayBuffer.isView(x) ? [...x] : x)));
}
write('resnet50', specOf(t.findModel('resnet50'), {}), {});
write('resnet50 mixed xla', specOf(t.findModel('resnet50'), { precision: 'mixed' }), { xla: true });

const wide = (x, name) => t.convRelu(x, name, { channels: 8, kernel: 3, stride: 2 });
const spec = specOf({ architecture: (x, head) => t.classifier(wide(wide(x, 'a'), 'b'), 'fc', head) }, { dropout: 0.2 });
const before = Object.fromEntries(spec.network.tensors.map((tensor) => [tensor.name, t.initialValues(tensor, 0)]));
const compiled = await (await t.openTensorFlow(t.installedRuntime(), 'cpu')).compile(setOf(spec));
await compiled.writeState(before);
const [inputs, losses] = [[], []];
for (let step = 0; step < steps; step++) {
  const pixels = new Uint8Array(batch * 32 * 32 * 3).map((_, index) => (index * (index + step + 1)) % 251);
  const labels = new Int32Array(batch).map((_, index) => (index + step) % 10);
  inputs.push(t.stepInputs(spec, { pixels, labels, weights: new Float32Array(batch).fill(1) }, { seed: 0, step, rate: 0.05 }));
  losses.push((await compiled.run('step', inputs[step])).loss[0]);
}
write('small', spec, {}, { before, inputs, losses, after: await compiled.readState(Object.keys(before)) });
"""


def tensor(name):
    return name if ":" in name else f"{name}:0"


def imported(graph_def):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return graph


def sums_in(graph_def):
    sums = (node for node in graph_def.node if node.op == "NcclAllReduce")
    return Counter((node.attr["shared_name"].s, node.device) for node in sums)


def optimized(graph, step):
    """What TensorFlow's graph optimizers leave of a step on a machine with these cards."""
    for name in [step["done"], *step["fetches"].values()]:
        graph.add_to_collection("train_op", graph.get_tensor_by_name(tensor(name)))
    properties = device_properties_pb2.DeviceProperties
    card = properties(type="GPU", frequency=1000, num_cores=108, bandwidth=10**9, environment={"architecture": "8"})
    devices = {"/device:CPU:0": properties(type="CPU"), **{f"/device:GPU:{index}": card for index in range(CARDS)}}
    machine = cluster.Cluster(devices=[device_properties_pb2.NamedDevice(name=n, properties=p) for n, p in devices.items()])
    config = tf.ConfigProto()
    config.graph_options.rewrite_options.fail_on_optimizer_errors = True
    return tf_optimizer.OptimizeGraph(config, tf.train.export_meta_graph(graph=graph), cluster=machine)


def on_processors(graph_def):
    """The same graph on a CPU device for each card, with a plain sum on each for NCCL's."""
    sums = [node for node in graph_def.node if node.op == "NcclAllReduce"]
    parts = [[each.input[0] for each in sums if each.attr["shared_name"] == node.attr["shared_name"]] for node in sums]
    for node, inputs in zip(sums, parts):
        assert len(inputs) == node.attr["num_devices"].i
        for name in ["shared_name", "num_devices", "reduction"]:
            del node.attr[name]
        node.op, node.input[:], node.attr["N"].i = "AddN", inputs, len(inputs)
    for node in graph_def.node:
        if "GPU" in node.device:
            node.device = f"/device:CPU:{int(node.device.split(':')[-1]) + 1}"
    return imported(graph_def)


def train(graph, lowered):
    step, variables, inputs = lowered["programs"]["step"], lowered["variables"], lowered["inputs"]

    def words(name, values):
        return np.array(values, {"pixels": np.uint8, "labels": np.int32, "keys": np.int32}.get(name, np.float32)).view(np.int32)

    def staged(placeholders, pixels):
        parts = np.split(words("pixels", pixels), CARDS)
        return {tensor(name): piece for pair, part in zip(placeholders, parts) for name, piece in zip(pair, np.split(part, [5]))}

    with tf.Session(graph=graph, config=tf.ConfigProto(device_count={"CPU": CARDS + 1})) as session:
        session.run(tensor(lowered["cleared"]))
        for name, values in lowered["before"].items():
            session.run(tensor(variables[name]["written"]), {tensor(variables[name]["feed"]): words(name, values)})
        session.run(tensor(step["staged"]["stored"]), staged(step["staged"]["missed"], inputs[0]["pixels"]))
        for now, following, expected in zip(inputs, [*inputs[1:], {"pixels": []}], lowered["losses"]):
            feeds = staged(step["staged"]["next"], following["pixels"])
            for name, placeholders in step["feeds"].items():
                feeds.update(zip(map(tensor, placeholders), np.split(words(name, now[name]), len(placeholders))))
            session.run(tensor(step["rehearsed"]), feeds)
            loss, _ = session.run([tensor(step["fetches"]["loss"]), tensor(step["done"])], feeds)
            np.testing.assert_allclose(loss, expected, rtol=1e-5)
        for name, expected in lowered["after"].items():
            for copy in variables[name]["copies"]:
                np.testing.assert_allclose(session.run(tensor(copy["read"])).ravel(), expected, atol=1e-5)


with tempfile.TemporaryDirectory() as folder:
    command = ["node", "--input-type=module", "-e", WRITER, *map(str, [folder, CARDS, BATCH, STEPS])]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    for name in ["resnet50", "resnet50 mixed xla", "small"]:
        graph_def = tf.GraphDef.FromString(Path(folder, f"{name}.pb").read_bytes())
        lowered = json.loads(Path(folder, f"{name}.json").read_text())
        graph, sums = imported(graph_def), sums_in(graph_def)
        print(f"{name}: TensorFlow {tf.__version__} imports {len(graph_def.node)} nodes, with {len(sums) // CARDS} sums")
        if not lowered["config"]:
            assert sums_in(optimized(graph, lowered["programs"]["step"])) == sums
            print(f"{name}: its optimizers keep every card's part of every sum")
    train(on_processors(graph_def), lowered)
    print(f"small: on {CARDS} devices, every copy of the weights follows one CPU's")
