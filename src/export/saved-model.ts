import { encodeSavedModel } from '../backends/tensorflow/protobuf.ts';
import { requireOneMessage } from './bytes.ts';
import type { TrainedModel, Writing, Written } from './formats.ts';
import { freeze } from './freeze.ts';
import { tensorflowGraph } from './tensorflow-graph.ts';

export function write(trained: TrainedModel, { pixels }: Writing): Written {
  const { network, state } = trained;
  const logits = freeze(network, state);
  requireOneMessage(logits);
  const { nodes, signature } = tensorflowGraph(logits, network.size, pixels ? trained : undefined);
  return { files: new Map([['saved_model.pb', encodeSavedModel(nodes, signature)]]) };
}
