// Class activation maps: Zhou et al., "Learning Deep Features for Discriminative Localization". The head's
// gradient stands for its weights, which gives the same map for a linear head and serves every other kind too.

import type { Picture } from '../augment/picture.ts';
import { applyTransform, placesOf } from '../augment/transform.ts';
import type { Backend, CompileOptions } from '../backends/backend.ts';
import { programSet } from '../graph/program.ts';
import { answererOf } from '../inference/answers.ts';
import type { Classifier } from '../inference/classifier.ts';
import { trainedNetwork } from '../inference/classifier.ts';
import { preprocessingOf } from '../settings/recipes.ts';
import { requireFinite } from '../train/evaluate.ts';
import { evidenceProgram, explainProgram } from '../train/programs/programs.ts';
import type { Novelty } from '../train/task/novelty.ts';
import type { Guess } from '../train/task/task.ts';

/** It covers the whole view, at the resolution of the model's last map. */
interface ActivationMap {
  readonly height: number;
  readonly width: number;
  /** Row by row, from 0 where the class finds least to 1 where it finds most. All 0 if it finds the same everywhere. */
  readonly values: Float32Array;
}

export interface Explanation extends Partial<Novelty> {
  /** Best first. */
  readonly predictions: readonly Guess[];
  /** The crop that the model saw. */
  readonly view: Picture;
  /** One for each prediction. */
  readonly maps: ActivationMap[];
}

export interface Explainer {
  explain(picture: Picture, top?: number): Promise<Explanation>;
  dispose(): void;
}

function scaled(values: Float32Array): Float32Array {
  const least = values.reduce((a, b) => Math.min(a, b));
  const span = values.reduce((a, b) => Math.max(a, b)) - least;
  return values.map((value) => (span > 0 ? (value - least) / span : 0));
}

export async function compileExplainer(
  backend: Backend,
  classifier: Classifier,
  onProgress?: CompileOptions['onProgress'],
): Promise<Explainer> {
  const { weights, settings, task } = classifier;
  const [preprocessing, { size }] = [preprocessingOf(settings), settings];
  const { network, state } = trainedNetwork(classifier);
  const [height, width] = network.mapSource.grid;
  const programs = { explain: explainProgram({ ...settings, network, task }), evidence: evidenceProgram(network) };
  // Always in float32: the map is read back, and one image gains nothing from less.
  const compiled = await backend.compile(programSet(programs, 'fp32', network.tensors), { onProgress });
  await compiled.writeState(state);
  const answersTo = answererOf(task, weights.prototypes);
  return {
    async explain(picture, top) {
      const view = { height: size[0], width: size[1], data: new Uint8Array(size[0] * size[1] * 3) };
      const cut = applyTransform(picture, preprocessing, 0, view.data);
      const places = settings.resize && { places: placesOf(cut, settings.resize) };
      const explained = await compiled.run('explain', { pixels: view.data, ...places });
      requireFinite(explained.logits!, weights.source);
      const { guesses: predictions, novelty, isNovel } = answersTo({ weights: Float32Array.of(1) }, explained, top)[0]!;
      const maps: ActivationMap[] = [];
      for (const { index } of predictions) {
        const chosen = new Float32Array(network.classes).fill(1, index, index + 1);
        const { evidence } = await compiled.run('evidence', { ...explained, chosen });
        maps.push({ height, width, values: scaled(evidence!) });
      }
      return { predictions, novelty, isNovel, view, maps };
    },
    dispose: () => compiled.dispose(),
  };
}
