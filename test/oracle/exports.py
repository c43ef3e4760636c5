"""Runs full-size exports in the Python libraries that they are for, against Tandem's logits. It stores nothing.

    python test/oracle/exports.py onnx,timm [MODEL...]     with onnx, onnxruntime and timm
    python test/oracle/exports.py savedmodel [MODEL...]    with tensorflow

A MODEL is a hub id, or NAME:SIZE for drawn weights and running statistics. Tandem must be built and set up.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

TOLERANCE = 1e-3
MODELS = """timm/resnet18.a1_in1k resnet18_v2:64 resnet50_chainer:64 seresnext50_32x4d:64 vgg11_bn:224 alex:99 nin:99
    densenet121:64 squeezenet1.1:64 inceptionv3:75 googlenet:224 googlenetbn:224 mobilenetv1_100:64
    mobilenetv2_100:64 timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k timm/deit_tiny_patch16_224.fb_in1k
    google/vit-base-patch16-224 microsoft/resnet-50 vit_small_patch14_reg4_dinov2:56 timm/convnext_atto.d2_in1k
    timm/convnext_tiny.fb_in22k convnextv2_atto:64 timm/efficientnet_b0.ra_in1k timm/tf_efficientnetv2_s.in21k_ft_in1k
    timm/mobilenetv3_large_100.ra_in1k timm/mobilenetv4_conv_small.e2400_r224_in1k""".split()

# It writes each export, three pictures, and the logits that Tandem's TensorFlow back end gives them.
WRITER = """
import { writeFileSync } from 'node:fs';
const [folder, name, formats] = process.argv.slice(1);
const from = async (...files) => Object.assign({}, ...(await Promise.all(files.map((file) => import(`./dist/${file}.js`)))));
const t = await from('src/checkpoint/npy', 'src/export/export', 'src/graph/builder', 'src/graph/program', 'src/util/random',
  'src/models/network', 'src/models/registry', 'src/settings/recipes', 'node/cli/results/export-folder', 'node/cli/commands/inference', 'src/settings/settings', 'src/checkpoint/checkpoint',
  'node/host/backends/tensorflow/open', 'node/host/backends/tensorflow/runtime');
const count = (shape) => shape.reduce((a, b) => a * b);
function drawn(name, shape, low, high) {
  const [key, values] = [t.hash(name), new Float32Array(count(shape))];
  for (let i = 0; i < values.length; i++) values[i] = low + (high - low) * t.uniformAt(key, i);
  return values;
}
function drawnModel(name, side) {
  const [model, size, classes] = [t.findModel(name), [Number(side), Number(side)], ['crème', 'b "c"', ...'defgh']];
  const network = t.buildNetwork(model, size, { classes: classes.length, dropout: 0.5 });
  const state = Object.fromEntries(network.tensors.map(({ name, role, shape }) => {
    const bound = Math.sqrt(4 * (shape.length === 4 ? shape[3] : shape.at(-2)) / count(shape));
    const range = shape.length > 1 ? [-bound, bound] : ['scale', 'variance'].includes(role) ? [0.5, 1.5] : [-0.3, 0.3];
    return [name, drawn(name, shape, ...range)];
  }));
  const chosen = { size, cropFraction: 0.9, interpolation: 'lanczos', mean: [0.4, 0.5, 0.6], std: [0.2, 0.3, 0.4] };
  return { model, network, state, classes, scoring: { task: t.describeTask({}), flipAverage: false }, preprocessing: t.preprocessingOf({ ...t.DEFAULTS, ...chosen }) };
}
const opened = name.includes('/') && (await t.classifierFor(name, {}));
const trained = opened ? t.trainedModel(opened) : drawnModel(...name.split(':'));
for (const format of formats.split(',')) {
  await t.exportModel(trained, format).then((exported) => t.writeExport(`${folder}/${format}`, exported), (error) => {
    if (!error.message.startsWith('timm has no model')) throw error;
  });
}

const { network, state } = trained;
const [builder, shape] = [new t.ProgramBuilder(), [3, ...network.size, 3]];
const pictures = drawn('pictures', shape, -1.5, 1.5).map((x, i) => x + Math.floor((3 * i) / count(shape)) - 1);
const values = t.traceNetwork(builder, network, { layer: network.layers[0], value: builder.input('pictures', shape) });
const forward = builder.finish({ logits: values.get(network.layers.at(-1)) });
const backend = await t.openTensorFlow(t.installedRuntime(), 'cpu');
const compiled = await backend.compile(t.programSet({ forward }, 'fp32', network.tensors));
await compiled.writeState(state);
const { logits } = await compiled.run('forward', { pictures });
writeFileSync(`${folder}/pictures.npy`, t.encodeNpy({ shape, values: pictures }));
writeFileSync(`${folder}/logits.npy`, t.encodeNpy({ shape: [3, network.classes], values: logits }));
"""


def open_onnx(folder, description):
    import onnx
    import onnxruntime

    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    metadata = session.get_modelmeta().custom_metadata_map
    assert all(json.loads(metadata[key]) == description[key] for key in ("classes", "preprocessing"))
    return lambda pictures: session.run(["logits"], {"input": pictures})[0]


def open_savedmodel(folder, _):
    import tensorflow as tf

    serve = tf.saved_model.load(folder, tags="serve").signatures["serving_default"]
    return lambda pictures: serve(input=tf.constant(pictures))["logits"].numpy()


def open_timm(folder, description):
    import timm
    import torch

    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval().requires_grad_(False)
    assert model.pretrained_cfg["label_names"] == description["classes"]
    ours, theirs = description["preprocessing"], timm.data.resolve_model_data_config(model)
    assert list(theirs["input_size"]) == [3, *ours["size"]]
    assert [int(side / theirs["crop_pct"]) for side in ours["size"]] == ours["resize"]
    assert (theirs["crop_mode"], theirs["interpolation"]) == (ours["cropMode"], ours["interpolation"])
    assert (list(theirs["mean"]), list(theirs["std"])) == (ours["mean"], ours["std"])
    return lambda pictures: model(torch.from_numpy(pictures)).numpy()


def check(name, formats, root):
    command = ["node", "--input-type=module", "-e", WRITER, root, name, formats]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    pictures, expected = np.load(root / "pictures.npy"), np.load(root / "logits.npy")
    spread = np.ptp(expected, axis=0).max()
    assert spread > 2 * TOLERANCE, f"{name} hardly depends on the picture"
    print(f"{name}: logits up to {np.abs(expected).max():.3g}, and {spread:.2g} apart between pictures", flush=True)
    for folder in sorted(path for path in root.iterdir() if path.is_dir()):
        description = json.loads(next(folder.glob("*tandem.json")).read_text("utf-8"))
        run = {"onnx": open_onnx, "savedmodel": open_savedmodel, "timm": open_timm}[folder.name](folder, description)
        batch = pictures.transpose(0, 3, 1, 2).copy() if description["layout"] == "NCHW" else pictures
        difference = max(np.abs(run(batch[:count]) - expected[:count]).max() for count in (1, 3))
        print(f"  {folder.name}: {difference:.1e}", flush=True)
        assert difference < TOLERANCE


if __name__ == "__main__":
    for model in sys.argv[2:] or MODELS:
        with tempfile.TemporaryDirectory() as temporary:
            check(model, sys.argv[1], Path(temporary))
