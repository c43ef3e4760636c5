// Gives PyTorch a run's first weights and batches and compares the losses; then has timm load the resulting weights.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withLoader } from '../../node/host/loader/threads.ts';
import { nodeSession } from '../../node/host/session.ts';
import { readCheckpoint } from '../../node/host/weights/files.ts';
import { fitWeights } from '../../src/checkpoint/weights.ts';
import type { Batch } from '../../src/data/batches/batches.ts';
import { findModel } from '../../src/models/registry.ts';
import { plan as planRequest } from '../../src/session/plan.ts';
import { parseRecipe } from '../../src/settings/settings.ts';
import { train } from '../../src/train/loop.ts';
import { checkpointOf, startRun } from '../../src/train/run/run.ts';
import { temporaryFolder } from '../folders.ts';
import { markdownTable } from '../markdown.ts';
import { passedOptions } from '../part.ts';
import { jsonFrom, python } from '../processes.ts';
import { fineTuning } from '../runs.ts';

const STEPS = 20;
const folder = temporaryFolder();
const { data, model, size, epochs } = fineTuning(passedOptions());
const settings = parseRecipe({ model, size, epochs, pretrained: true });
const { request, host } = await nodeSession({
  data,
  settings,
  out: folder,
  backend: 'auto',
  mode: 'compiled',
  device: 'cpu',
});
const {
  plan: {
    data: { sources },
  },
  training: plan,
  state = {},
} = await planRequest(request, host);
const { backend } = await host.openDevice(plan);
const run = await startRun(backend, plan, state);
writeFileSync(join(folder, 'first.safetensors'), checkpointOf(plan, state));

const batches: Batch[] = [];
const losses: number[] = [];
await withLoader(0, async (inner) => {
  const load: typeof inner.load = async (request) => {
    const batch = await inner.load(request);
    if (request.transform.augmentation) batches.push(batch);
    return batch;
  };
  const save = async (name: string, bytes: Uint8Array): Promise<void> =>
    writeFileSync(join(folder, `${name}.safetensors`), bytes);
  for await (const event of train(run, { loader: { ...inner, load }, save, sources, stopAfter: STEPS })) {
    if (event.type === 'step') losses.push(event.loss);
  }
});
writeFileSync(join(folder, 'pixels.bin'), Buffer.concat(batches.map(({ pixels }) => pixels)));
const labels = batches.map((batch) => [...batch.labels]);
writeFileSync(join(folder, 'args.json'), JSON.stringify({ ...plan.settings, run: { data: sources[0], labels } }));

const theirs = await jsonFrom<Record<'losses' | 'nudged' | 'logits', number[]>>(
  python('pytorch_run.py', { mode: 'replay', recipe: join(folder, 'args.json') }),
);

const best = await readCheckpoint(join(folder, 'best.safetensors'));
await run.compiled.writeState(fitWeights(best, findModel(model), plan.spec.network.tensors));
const { pixels, labels: firstLabels, weights } = batches[0]!;
const { logits } = await run.compiled.run('evaluate', { pixels, labels: firstLabels, weights });

const lossGap = (others: readonly number[]): string =>
  `${(100 * Math.max(...others.map((loss, step) => Math.abs(loss / theirs.losses[step]! - 1)))).toPrecision(2)}%`;
const logitGap = Math.max(...theirs.logits.map((logit, i) => Math.abs(logit - logits![i]!)));
console.error(`Tandem  ${losses.map((loss) => loss.toFixed(3)).join(' ')}`);
console.error(`PyTorch ${theirs.losses.map((loss) => loss.toFixed(3)).join(' ')}`);
console.log(
  markdownTable([
    ['Compared', 'Largest difference'],
    [`The first ${losses.length} losses`, lossGap(losses)],
    ["PyTorch's own, when its inputs are off in their last bit", lossGap(theirs.nudged)],
    ['The logits of `best.safetensors`, loaded strictly by timm', logitGap.toExponential(1)],
  ]),
);
