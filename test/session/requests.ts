// One suite of requests, for the session alone and for each front end.

import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { parseRecipe } from '../../src/settings/settings.ts';
import { tandemHere } from '../support/in-process.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const SMALL = { model: 'mobilenet0.25', size: 32, batchSize: 4, epochs: 1, optimizer: 'sgd', lr: 0.001 };
const SMALL_FLAGS =
  '--model mobilenet0.25 --size 32 --batch-size 4 --optimizer sgd --lr 0.001 --backend wasm --workers 0';

const shapes = await shapeFiles('shapes/', 5);
const listed = (label) =>
  Object.keys(shapes)
    .map((path, at) => `${path.slice(7)} ${label(at)}`)
    .join('\n');
const asFolder = (name) =>
  Object.fromEntries(Object.entries(shapes).map(([path, bytes]) => [path.replace('shapes', name), bytes]));

const DATA = {
  ...shapes,
  ...(await shapeFiles('others/', 2)),
  ...(await shapeFiles('discs/', 3, ['disc'])),
  ...asFolder('untidy'),
  'untidy/stray.png': shapes['shapes/disc/0.png'],
  ...asFolder('numbered'),
  // The weights have cross, disc and ring in that order.
  'numbered/train.txt': listed((at) => 2 - Math.floor(at / 5)),
};

/** Runs that the command made, of data that has since moved. */
async function earlierRuns() {
  const folder = scratch(DATA);
  const runs = { stopped: '--epochs 2 --stop-after 2', finished: '--epochs 1', validated: `--epochs 2 --stop-after 2` };
  const files = {};
  for (const [name, flags] of Object.entries(runs)) {
    const val = name === 'validated' ? ['--val', join(folder, 'others')] : [];
    await tandemHere([
      'train',
      join(folder, 'shapes'),
      ...`${SMALL_FLAGS} ${flags}`.split(' '),
      ...val,
      '--out',
      join(folder, name),
    ]);
    files[`${name}.safetensors`] = readFileSync(join(folder, name, 'last.safetensors'));
  }
  files['weights.safetensors'] = readFileSync(join(folder, 'finished/best.safetensors'));
  for (const name of ['shapes', 'others']) renameSync(join(folder, name), join(folder, `${name} moved`));
  return files;
}

export const FILES = { ...DATA, ...(await earlierRuns()) };

const anew = (settings, more) => ({ data: 'shapes', settings: { ...SMALL, ...settings }, ...more });
const resuming = (name, settings = {}, more = {}) => ({
  data: 'shapes',
  resume: `${name}.safetensors`,
  settings,
  ...more,
});
const FROM_WEIGHTS = { init: 'weights.safetensors' };

/**
 * `says` has a part of each note and warning, in the library's words, and `code` and `because` are a refusal's.
 * `notInPage` says why the page's form cannot make the request.
 */
export const REQUESTS = {
  'a start': { request: anew(), steps: 3 },
  'a start with validation data': { request: anew({}, { val: 'others' }), steps: 3 },
  'a start from a recipe and frozen weights': {
    request: anew({ ...FROM_WEIGHTS, freeze: 'global_pool' }, { recipe: 'quick' }),
    steps: 3,
  },
  'a resume': { request: resuming('stopped'), steps: 6 },
  'a resume with more accumulation': { request: resuming('stopped', { accumulate: 2 }), steps: 6 },
  'a resume of a finished run with more epochs': {
    request: resuming('finished', { epochs: 2 }),
    steps: 6,
    says: ['now spans 2 epochs instead of 1'],
  },
  'a resume with validation data': { request: resuming('validated', {}, { val: 'others' }), steps: 6 },

  'settings without effect': {
    request: anew({
      betas: '0.8,0.9',
      fill: '0,9',
      patience: 2,
      holdOut: 0,
      zeroInitResidual: true,
      schedule: 'step',
      batchSize: 64,
    }),
    steps: 1,
    says: [
      'only 15 training images',
      '"betas" has no effect without { optimizer: "adamw" } or lamb',
      '"fill" has no effect without "rotation" or "zoomOut" or { trainCrop: "padded" }',
      'learning rate never drops',
      '"patience" has no effect without validation',
      'has no residual blocks',
    ],
  },
  "another optimizer than the recipe's": {
    request: anew({ optimizer: 'adamw', lr: undefined }, { recipe: 'paddle' }),
    steps: 3,
    says: ['were chosen for sgd'],
  },
  'a stray image': { request: anew({}, { data: 'untidy' }), steps: 3, says: ['untidy/stray.png'] },
  'label numbers that contradict the weights': {
    request: anew(FROM_WEIGHTS, { data: 'numbered' }),
    steps: 3,
    says: ['in the order of its own numbers'],
  },

  'a bad value': { request: anew({ epochs: 'ten' }), code: 'invalid-option', because: '"epochs" cannot be "ten"' },
  'an unknown model': { request: anew({ model: 'resnet81' }), code: 'invalid-option', because: 'Did you mean "resnet' },
  'an unknown recipe': {
    request: anew({}, { recipe: 'quack' }),
    code: 'invalid-option',
    because: 'Did you mean "quick"',
  },
  'freezing random weights': {
    request: anew({ freeze: 'global_pool' }),
    code: 'invalid-option',
    because: 'random first values',
  },
  'an unknown layer': {
    request: anew({ ...FROM_WEIGHTS, freeze: 'global_pol' }),
    code: 'invalid-option',
    because: 'Did you mean "global_pool"',
  },
  'one class': { request: anew({}, { data: 'discs' }), code: 'invalid-data', because: 'one class only' },
  'a resume on other data': {
    request: resuming('stopped', {}, { data: 'others' }),
    code: 'data-changed',
    because: 'lacks 9 of',
  },
  'a resume without the validation data': {
    request: resuming('validated'),
    code: 'not-found',
    because: 'Give it as "val"',
  },
  'a resume with another setting': {
    request: resuming('stopped', { seed: 1 }),
    code: 'cannot-resume',
    because: '"seed" cannot change',
    notInPage: 'Resume takes only the settings that may change',
  },
  'a resume from weights alone': {
    request: resuming('weights'),
    code: 'cannot-resume',
    because: 'holds weights alone',
    notInPage: 'Resume is disabled',
  },
};

export const statedIn = ({ settings }) =>
  Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));

/** As a front end would hand it to the session. A bad value is refused on the way. */
export const parsed = (request) => ({ ...request, settings: parseRecipe(statedIn(request)) });
