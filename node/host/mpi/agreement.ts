import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type Dataset, fingerprint } from '../../../src/data/dataset.ts';
import type { Classifier } from '../../../src/inference/classifier.ts';
import { UserError } from '../../../src/util/errors.ts';
import { flagOf } from '../../../src/util/wording.ts';
import type { Job } from './job.ts';

export function byFlag(settings: object): Record<string, unknown> {
  return Object.fromEntries(Object.entries(settings).map(([name, value]) => [flagOf(name), value]));
}

/** Fails on every rank unless all give the same `facts`, whose keys are for people. `fix` is a sentence. */
export async function requireSame(
  { ranks, members }: Job,
  facts: Readonly<Record<string, unknown>>,
  fix: string,
): Promise<void> {
  const all = await ranks.gather(facts);
  const first = all[0]!;
  for (const [rank, other] of all.entries()) {
    const name = Object.keys({ ...first, ...other }).find((key) => !isDeepStrictEqual(first[key], other[key]));
    if (name === undefined) continue;
    const on = (of: number): string => `${all[of]![name] ?? 'not given'} on rank ${of} (${members[of]!.host})`;
    throw new UserError('distributed', `The ranks differ in ${name}: it is ${on(0)}, and ${on(rank)}. ${fix}`);
  }
}

export async function requireSameData(job: Job, dataset: Dataset): Promise<void> {
  if (job.ranks.size === 1) return;
  const facts = {
    'the number of training images': dataset.train.length,
    'the number of validation images': dataset.val.length,
    "the fingerprint of the images' names and labels": fingerprint(dataset),
  };
  await requireSame(job, facts, 'Every host needs the same data, whole.');
}

export async function requireSameClassifier(job: Job, { weights, settings }: Classifier): Promise<void> {
  if (job.ranks.size === 1) return;
  const digest = createHash('sha1');
  for (const { values } of weights.tensors.values()) digest.update(values);
  const facts = { "the weights' digest": digest.digest('hex').slice(0, 8), ...byFlag(settings) };
  await requireSame(job, facts, 'Give every rank the same command and checkpoint.');
}
