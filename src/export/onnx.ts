import { MEAN_IMAGE } from '../checkpoint/mean-image.ts';
import { encodeNpy } from '../checkpoint/npy.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import { createTask } from '../train/task/task.ts';
import { base64, requireOneMessage } from './bytes.ts';
import { describePreprocessing } from './description.ts';
import type { TrainedModel, Writing, Written } from './formats.ts';
import { freeze } from './freeze.ts';
import { onnxGraph } from './onnx-graph.ts';
import { encodeOnnx } from './onnx-protobuf.ts';

export function write(trained: TrainedModel, { fileName, weights, pixels }: Writing): Written {
  const { model, network, state, classes, meanImage } = trained;
  const logits = freeze(network, state, { hasLayerNorm: true });
  requireOneMessage(logits);
  const { thresholds } = createTask(trained.scoring.task, classes.length);
  const metadata = {
    model: model.name,
    classes: JSON.stringify(classes),
    labels: JSON.stringify(classes.map(classLabel)),
    preprocessing: JSON.stringify(describePreprocessing(trained)),
    ...(thresholds && { thresholds: JSON.stringify(thresholds) }),
    ...(meanImage && { [MEAN_IMAGE]: base64(encodeNpy(meanImage)) }),
  };
  return {
    files: new Map([
      [
        fileName,
        encodeOnnx(model.name, onnxGraph(logits, network.size, weights, pixels ? trained : undefined), metadata),
      ],
    ]),
  };
}
