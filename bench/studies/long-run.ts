// Memory, tensor handles and time per step over 20,000 small steps of `tandem train`, with loader threads, validation and
// saves. It fails unless memory is flat and no handle is left.

import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import sharp from 'sharp';
import { createProgram } from '../../node/cli/command-line.ts';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { drawShape } from '../../src/data/generated.ts';
import type { Model } from '../../src/models/model.ts';
import { MODELS } from '../../src/models/registry.ts';
import { basic, resnet } from '../../src/models/resnet.ts';
import { bytes, percent } from '../../src/util/format.ts';
import { temporaryFolder } from '../folders.ts';
import { passedOptions } from '../part.ts';
import { median } from '../statistics.ts';

// Far smaller than any published model, so that what a step leaks stands out and the run takes minutes.
const architecture = resnet({ block: basic, depths: [1, 1], widths: [8, 16] });
(MODELS as Model[]).push({ name: 'small', origin: 'timm', architecture, size: 32 });

/** 400 are left for training, so an epoch has 200 steps. */
const PICTURES_PER_CLASS = 250;
const { epochs = 100 } = passedOptions();
const FLAGS =
  `--model small --optimizer sgd --batch-size 2 --epochs ${epochs} --workers 2 ` +
  '--device cpu --save-every 1s --keep-last 2 --chainer-log log';
const EPOCHS_PER_LINE = 5;
/** From the run's second quarter to its last. The first is left to caches and heaps to fill. */
const MOST_GROWTH = 0.03;

interface Sample {
  readonly resident: number;
  readonly handles: number;
}

const samples: Sample[] = [];
let cpuBefore = process.cpuUsage();

function sample(epoch: number): void {
  const { rss, heapUsed, external } = process.memoryUsage();
  const handles = loadBinding(installedRuntime()).getNumOfTensors();
  samples.push({ resident: rss, handles });
  if (epoch % EPOCHS_PER_LINE > 0) return;
  const { user, system } = process.cpuUsage(cpuBefore);
  cpuBefore = process.cpuUsage();
  const cpu = ((user + system) / 1e6 / EPOCHS_PER_LINE).toFixed(2);
  console.error(
    `epoch ${epoch}: resident ${bytes(rss)}, heap ${bytes(heapUsed)}, buffers ${bytes(external)}, ` +
      `${handles} handles, ${cpu} s of CPU an epoch`,
  );
}

// An epoch's row is printed between steps, when no call holds a tensor.
Object.assign(terminal, {
  progress: (): void => {},
  result(line: string): void {
    const epoch = Number.parseInt(line, 10);
    if (epoch > 0) sample(epoch);
  },
});

/** One in ten is a PNG, so that each decoder has its turn. */
async function drawPictures(folder: string): Promise<void> {
  for (const name of ['disc', 'ring'] as const) {
    await mkdir(join(folder, name), { recursive: true });
    for (let index = 0; index < PICTURES_PER_CLASS; index++) {
      const { width, height, data } = drawShape(name, index);
      const file = join(folder, name, `${index}.${index % 10 === 0 ? 'png' : 'jpg'}`);
      await sharp(data, { raw: { width, height, channels: 3 } }).toFile(file);
    }
  }
}

const data = temporaryFolder();
await drawPictures(data);
await createProgram().parseAsync(['train', data, ...FLAGS.split(' '), '--out', temporaryFolder()], { from: 'user' });

const quarter = (index: number): number =>
  median(
    samples.slice((index * samples.length) / 4, ((index + 1) * samples.length) / 4).map(({ resident }) => resident),
  );
const growth = quarter(3) / quarter(1) - 1;
const leaked = samples.at(-1)!.handles - samples[0]!.handles;
const summary =
  `Median resident memory by quarter: ${[0, 1, 2, 3].map((index) => bytes(quarter(index))).join(', ')}. ` +
  `It changed by ${percent(growth)} from the second to the last, and ${leaked} handles leaked.`;
if (!(growth <= MOST_GROWTH) || leaked !== 0) throw new Error(summary);
console.log(summary);
