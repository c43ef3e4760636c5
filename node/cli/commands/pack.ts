import { realpath } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { dirname } from 'node:path';
import type { Dataset } from '../../../src/data/dataset.ts';
import { holderOf } from '../../../src/data/ranges.ts';
import type { PackOptions } from '../../../src/data/shards/manifest.ts';
import { openSplits, refuseMultiLabel } from '../../../src/session/data.ts';
import type { DataRequest } from '../../../src/session/request.ts';
import { UserError } from '../../../src/util/errors.ts';
import { bytes, counted, grouped, shellWord, skippedInWords } from '../../../src/util/format.ts';
import { dataHost } from '../../host/host.ts';
import { writePack } from '../../pack/write.ts';
import { terminal } from '../terminal/terminal.ts';

interface PackFlags extends DataRequest {
  readonly out: string;
  readonly shortSide?: number;
  readonly quality?: number;
  readonly shardSize: number;
  readonly workers?: number;
  readonly overwrite?: boolean;
  readonly json?: boolean;
}

const USUAL_QUALITY = 90;

function optionsOf({ shortSide, quality, shardSize }: PackFlags): PackOptions {
  if (shortSide !== undefined) return { shortSide, quality: quality ?? USUAL_QUALITY, shardSize };
  if (quality === undefined) return { shortSide: null, quality: null, shardSize };
  throw new UserError(
    'invalid-option',
    '--quality is for the images that --short-side shrinks. Add that, or leave it out.',
  );
}

/** A pack that replaced its own source would lose both. */
async function refuseOwnSource({ train, val }: Dataset, out: string): Promise<void> {
  const target = await realpath(out).catch(() => undefined);
  for (const samples of [train, val].filter(({ length }) => length > 0)) {
    if (target !== dirname(await realpath(holderOf(samples.at(0).file)))) continue;
    throw new UserError('invalid-option', `${out} holds the data that is to be packed. Give --out another folder.`);
  }
}

export async function run(data: string, flags: PackFlags): Promise<void> {
  const { out, workers = availableParallelism(), overwrite = false } = flags;
  const options = optionsOf(flags);
  const dataset = await openSplits(data, flags, dataHost);
  refuseMultiLabel(dataset, 'a pack');
  await refuseOwnSource(dataset, out);
  const { unreadable, ...summary } = await writePack(dataset, { out, options, workers, overwrite }, (problem) =>
    terminal.warn(skippedInWords(problem)),
  );
  if (flags.json) {
    terminal.json({ out, classes: dataset.classes, ...summary, problems: [...dataset.problems, ...unreadable] });
    return;
  }
  const { train, val, shards, kept, resized } = summary;
  terminal.result(
    `${out} ${kept === shards ? 'already holds' : 'holds'} ${grouped(train)} training and ` +
      `${counted(val, 'validation image')} of ${counted(dataset.classes.length, 'class', 'classes')}, ` +
      `in ${counted(shards, 'shard')} (${bytes(summary.bytes)}).`,
  );
  if (options.shortSide !== null)
    terminal.result(`Shrunk to a short side of ${options.shortSide}: ${counted(resized, 'image')}.`);
  if (unreadable.length > 0) terminal.result(`Left out as unreadable: ${counted(unreadable.length, 'image')}.`);
  if (train > 0) terminal.result(`To train on it: tandem train ${shellWord(out)}`);
}
