import { access } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { dirname } from 'node:path';
import { encodeNpy } from '../../../src/checkpoint/npy.ts';
import { averagePictures } from '../../../src/data/batches/mean.ts';
import { UnreadableTally } from '../../../src/data/batches/unreadable.ts';
import type { DataOptions } from '../../../src/data/dataset.ts';
import { warnOfIdleRoot, warnOfProblems } from '../../../src/session/data.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, grouped, shellWord, skippedInWords } from '../../../src/util/format.ts';
import { openDataset } from '../../host/data/datasets.ts';
import { withLoader } from '../../host/loader/threads.ts';
import { naming } from '../../host/system/files.ts';
import { report } from '../../host/system/report.ts';
import { prepareResultFile, writeResultFile } from '../results/files.ts';
import { terminal } from '../terminal/terminal.ts';
import { settingsIn } from './settings.ts';

const PICTURES_PER_THREAD = 32;

export async function run(data: string, flags: DataOptions & { out: string }): Promise<void> {
  const { out } = flags;
  const size = settingsIn(flags).size!;
  if (!/\.npy$/i.test(out))
    throw new UserError('invalid-option', `--out must name a .npy file, such as mean.npy, not "${out}".`);
  // Now, rather than after an hour of decoding.
  await naming(dirname(out), () => access(dirname(out)));
  await prepareResultFile(out, '--out');
  const dataset = await openDataset(data, flags);
  warnOfIdleRoot([dataset], report);
  warnOfProblems(dataset, report);
  const samples = dataset.train;
  if (samples.length === 0)
    throw new UserError('invalid-data', `${dataset.root} has no training images. Give data that has some.`);

  const unreadable = new UnreadableTally(samples.length);
  const workers = Math.min(availableParallelism(), Math.floor(samples.length / PICTURES_PER_THREAD));
  const { image, count } = await withLoader(workers, (loader) =>
    averagePictures(loader, samples, size, (batch, done) => {
      for (const problem of unreadable.add(batch.unreadable)) terminal.warn(skippedInWords(problem));
      terminal.progress('images', done / samples.length, `${grouped(done)}/${grouped(samples.length)}`);
    }),
  );
  await writeResultFile(out, encodeNpy(image), '--out');
  terminal.result(
    `${out} holds the mean of ${counted(count, 'training image')} at ${size.join('×')}.`,
    `To train with it, add --mean-image ${shellWord(out)}`,
  );
}
