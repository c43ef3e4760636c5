// A run that was stopped in its second epoch, with AdamW, an average and a mean image. Every release must open it.
// Never write these files again: for a new format, add a folder.

import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadModelModule } from '../../node/cli/commands/model-module.ts';
import { toDeviceLayout } from '../../src/checkpoint/layout.ts';
import { decodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { checkpointAt } from '../support/command.ts';
import { readJson } from '../support/folders.ts';
import { tandemHere } from '../support/in-process.ts';
import { ROOT } from '../support/paths.ts';
import { prepareRun } from '../support/prepared.ts';
import { scratch } from '../support/scratch.ts';
import { STORED_PACK } from '../support/tars.ts';

const STORED_RUN = join(ROOT, 'test/fixtures/run-v1');
const MODEL = join(STORED_RUN, 'model.mjs');
const HARDWARE = ['--model', MODEL, '--backend', 'wasm'];

function storedFile(name) {
  const { tensors, metadata } = decodeSafetensors(readFileSync(join(STORED_RUN, name)), name);
  const { version: _, ...description } = JSON.parse(metadata.tandem);
  return { tensors, description };
}

test.each(['best.safetensors', 'last.safetensors'])('all of the description in %s is read', (name) => {
  expect(checkpointAt(join(STORED_RUN, name))).toMatchObject(storedFile(name).description);
});

test('its best weights score as they did in its log', async () => {
  const [{ valLoss, emaLoss, valTop1 }] = storedFile('last.safetensors').description.training.progress.log;
  const { stdout } = await tandemHere(['eval', STORED_RUN, STORED_PACK, ...HARDWARE, '--json']);
  const loss = expect.closeTo(Math.min(valLoss, emaLoss), 5);
  expect(JSON.parse(stdout)).toMatchObject({ count: 3, top1: valTop1, loss });
});

test('it resumes with every tensor, and finishes', async () => {
  const folder = scratch();
  cpSync(STORED_RUN, folder, { recursive: true });
  const { tensors, description } = storedFile('last.safetensors');
  const { state } = await prepareRun(STORED_PACK, { resume: folder, ownModel: await loadModelModule(MODEL) });
  for (const [name, tensor] of tensors) expect(state[name], name).toEqual(toDeviceLayout(tensor).values);

  await tandemHere(['train', STORED_PACK, '--resume', folder, ...HARDWARE, '--workers', 0]);
  expect(readJson(folder, 'log.json')).toMatchObject([...description.training.progress.log, { epoch: 2, step: 6 }]);
});
