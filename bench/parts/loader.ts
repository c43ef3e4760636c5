// The loader against torchvision's DataLoader, with a worker for every core.

import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import sharp from 'sharp';
import { openDataset } from '../../node/host/data/datasets.ts';
import { readPicture } from '../../node/host/loader/decode.ts';
import { readBytes } from '../../node/host/system/files.ts';
import { paste } from '../../src/augment/picture.ts';
import { squashedTo, transformed } from '../../src/augment/transform.ts';
import { readEncoded } from '../../src/data/ranges.ts';
import { counted } from '../../src/util/format.ts';
import { compare, compareWithFastest } from '../comparison.ts';
import { sharedData, temporaryFolder } from '../folders.ts';
import type { Part } from '../part.ts';
import { jsonFrom, python, resident, runToEnd, tandem } from '../processes.ts';
import { type Contender, takeTurns } from '../rounds.ts';
import { besideCell, reportOf } from '../tables.ts';

const SHORT_SIDE = 256;
const WORK = { size: 224, batchSize: 64, workers: availableParallelism() };
const FORMS = ['float', 'uint8', 'v2'];

interface Speed {
  readonly imagesPerSecond: number;
  readonly peakMemoryBytes: number;
  readonly mainThreadSecondsPerImage?: number | null;
  readonly description?: string;
}

/** Writes a data set's pictures as files, byte for byte, so that both sides read the same ones from the same disk. */
async function asFiles(data: string): Promise<string> {
  const { train, val } = await openDataset(data);
  const folder = temporaryFolder();
  for (const [index, { file, label }] of [...train, ...val].entries()) {
    mkdirSync(join(folder, `class-${label}`), { recursive: true });
    writeFileSync(join(folder, `class-${label}`, `${index}.jpg`), await readEncoded({ read: readBytes }, file));
  }
  return folder;
}

/** Each is 48 photographs side by side, which gives it a real one's detail and about its 3 MB. */
async function phonePhotographs(): Promise<string> {
  const [{ train }, folder] = [await openDataset(sharedData('food-101-mini')), temporaryFolder()];
  const [side, across, down] = [504, 8, 6];
  mkdirSync(join(folder, 'class-0'));
  const whole = { width: side * across, height: side * down, data: new Uint8Array(3 * side ** 2 * across * down) };
  for (let photograph = 0; photograph < 12; photograph++) {
    for (let place = 0; place < across * down; place++) {
      const tile = await readPicture(train.at(photograph * across * down + place).file);
      paste(
        transformed(tile, squashedTo([side, side])),
        whole,
        side * (place % across),
        side * Math.floor(place / across),
      );
    }
    await sharp(whole.data, { raw: { width: whole.width, height: whole.height, channels: 3 } })
      .jpeg({ quality: 92 })
      .toFile(join(folder, 'class-0', `${photograph}.jpg`));
  }
  return folder;
}

function tandemLoader(data: string, seconds: number, more: readonly string[]): Contender {
  const work = ['--size', WORK.size, '--batch-size', WORK.batchSize, '--workers', WORK.workers, ...more];
  return {
    name: 'Tandem',
    async measure() {
      const speed = await jsonFrom<Speed>(tandem('bench', '--loader', data, ...work, '--seconds', seconds, '--json'));
      const { imagesPerSecond: value, peakMemoryBytes, mainThreadSecondsPerImage } = speed;
      return { value, peakMemoryBytes, beside: 1e6 * (mainThreadSecondsPerImage ?? NaN) };
    },
  };
}

function torchvisionLoader(folder: string, form: string, seconds: number): Contender {
  const { ask, stop } = resident<Speed>(python('torchvision_loader.py', { ...WORK, folder, form }));
  return {
    name: `\`${form}\``,
    async measure() {
      const { imagesPerSecond: value, ...rest } = await ask(seconds);
      return { value, ...rest };
    },
    stop,
  };
}

export const LOADER: Part = {
  title: "The loader, against torchvision's DataLoader",
  async run({ pictures = sharedData('imagenet-mini/val.txt'), seconds, rounds }) {
    const fullSize = await asFiles(pictures);
    const shards = join(temporaryFolder(), 'shards');
    await runToEnd(tandem('pack', fullSize, '--out', shards, '--short-side', SHORT_SIDE));
    const cases = [
      { work: 'Full size', data: fullSize },
      { work: `Short side ${SHORT_SIDE}`, data: shards, files: await asFiles(shards) },
      { work: '12 megapixels', data: await phonePhotographs(), forms: ['draft'] },
      { work: 'RandAugment', data: fullSize, forms: ['timm'], flags: ['--auto-augment', 'rand'] },
    ];
    const heats = [];
    for (const { work, data, files = data, forms = FORMS, flags = [] } of cases) {
      const contenders = [
        tandemLoader(data, seconds, flags),
        ...forms.map((form) => torchvisionLoader(files, form, seconds)),
      ];
      const [ours, ...peers] = await takeTurns(work, contenders, rounds);
      heats.push({ work, ours: ours!, peers });
    }
    const rows = [
      ...heats.flatMap(({ work, ours, peers }) => peers.map((peer) => compare(work, ours, peer))),
      ...heats.map(({ work, ours, peers }) => compareWithFastest(work, ours, peers)),
    ];
    const method =
      `Random resized crop and flip to ${WORK.size} px, batch ${WORK.batchSize}, ${counted(WORK.workers, 'worker')}. ` +
      `Tandem's main thread takes ${besideCell(heats[0]!.ours)} µs an image.`;
    return reportOf(method, 'images/s', rows);
  },
};
