// Training steps per second against tfjs-layers', on one WebGPU device in one process, in alternating rounds.

import { table } from '../node/terminal/table.ts';
import { openDawn } from '../node/webgpu/dawn.ts';
import { openWebGpu } from '../src/backends/webgpu/backend.ts';
import { resolveSettings } from '../src/train/recipes.ts';
import { startSyntheticRun } from '../src/train/synthetic.ts';
import { median, withSpread } from './peers.ts';
import { openTfjsLayers, type PeerModel } from './tfjs-layers.ts';

const MODELS: readonly PeerModel[] = ['resnet18', 'mobilenetv2_100'];
const ROUNDS = 5;
const WARM_UP_STEPS = 2;
/** Steps in a round. */
const STEPS = { ours: 8, theirs: 2 };
const TUNING_SECONDS = 20;

const gpu = await openDawn();
if (typeof gpu === 'string') throw new Error(gpu);
const [size, batchSize] = gpu.isSoftware ? [64, 4] : [224, 32];
// As in a first run on this adapter.
const cache = { read: async () => ({}), write: async () => {} };
const backend = openWebGpu(gpu, { tuning: { seconds: TUNING_SECONDS, cache } });

const rows: string[][] = [];
for (const model of MODELS) {
  const settings = resolveSettings({ model, size: [size, size], batchSize, optimizer: 'sgd' }, Infinity);
  const run = await startSyntheticRun(backend, settings);
  const peer = await openTfjsLayers(gpu, model, size, batchSize);
  const timePeer = async (steps: number): Promise<number> => {
    const start = performance.now();
    for (let step = 0; step < steps; step++) await peer.step();
    return (performance.now() - start) / 1000;
  };
  await run.time(WARM_UP_STEPS);
  await timePeer(WARM_UP_STEPS);

  const [ours, theirs]: [number[], number[]] = [[], []];
  for (let round = 1; round <= ROUNDS; round++) {
    console.error(`${model}, round ${round} of ${ROUNDS}`);
    ours.push((STEPS.ours * batchSize) / (await run.time(STEPS.ours)));
    theirs.push((STEPS.theirs * batchSize) / (await timePeer(STEPS.theirs)));
  }
  const speeds = [ours, theirs].map((each) => withSpread(median(each), each, 2));
  rows.push([model, ...speeds, (median(ours) / median(theirs)).toFixed(1)]);
  run.compiled.dispose();
  peer.dispose();
}
console.log(`${gpu.name}${gpu.isSoftware ? ' (a software adapter)' : ''}; ${size} px, batch ${batchSize}`);
console.log(table([['model', 'Tandem images/s', 'tfjs-layers images/s', 'ratio'], ...rows]).join('\n'));
