// Files of weights that the user chooses.

import { encodeCheckpoint } from '../../../src/checkpoint/checkpoint.ts';
import { toDeviceLayout } from '../../../src/checkpoint/layout.ts';
import { decodeWeights, type OpenedWeights, type WeightsChoice } from '../../../src/checkpoint/open.ts';
import { heldModel } from '../../../src/models/registry.ts';
import { UserError } from '../../../src/util/errors.ts';
import { listRuns, saveCheckpoint } from './runs.ts';

export type WeightsSummary = Pick<OpenedWeights, 'model' | 'preprocessing' | 'imported'>;

/** What a file of first weights says of itself, or for Gluon's and Chainer's, what its tensors do. */
export async function describeWeights(file: File, chosen: WeightsChoice): Promise<WeightsSummary> {
  const { model, preprocessing, imported } = await decodeWeights(new Uint8Array(await file.arrayBuffer()), file.name, {
    ...chosen,
    findsModel: true,
  });
  return { model, preprocessing, imported };
}

/** Gives the run's id. Gluon's and Chainer's weights are stored as a checkpoint of Tandem's. */
export async function importCheckpoint(
  file: Blob,
  name: string,
  chosen: WeightsChoice,
): Promise<{ id: string } & Pick<OpenedWeights, 'imported'>> {
  const bytes = new Uint8Array(await file.arrayBuffer());
  const { model, classes, preprocessing, tensors, imported, isOwnModel } = await decodeWeights(bytes, name, {
    ...chosen,
    findsModel: true,
  });
  if (!model || !classes || !preprocessing) {
    throw new UserError(
      'invalid-weights',
      `${name} holds weights but does not name its model or classes. Open a checkpoint that Tandem wrote, ` +
        'or start a new run from this one: choose "From a file" under Set up.',
    );
  }
  heldModel(model, { source: name, isOwnModel });
  const converted = (): Uint8Array =>
    encodeCheckpoint(new Map([...tensors].map(([key, tensor]) => [key, toDeviceLayout(tensor)])), {
      model,
      classes,
      preprocessing,
    });
  const stored = imported ? converted() : bytes;
  const digest = new BigUint64Array(await crypto.subtle.digest('SHA-256', stored as Uint8Array<ArrayBuffer>)).join('-');
  // One that has trained here since has an origin, and is no longer this file.
  const same = (await listRuns()).find(({ id, origin }) => id.startsWith(digest) && !origin);
  const id = same?.id ?? `${digest} ${crypto.randomUUID()}`;
  if (!same) await saveCheckpoint({ id, name }, stored);
  return { id, imported };
}
