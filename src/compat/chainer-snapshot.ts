// A Chainer trainer's snapshot: all that a run of the ChainerMN or Food-101 script needs to go on.

import { z } from 'zod';
import { damaged } from '../checkpoint/damaged.ts';
import { openForeignFile, readTensors, SNAPSHOT_MODEL } from '../checkpoint/foreign/file.ts';
import {
  type ImportedWeights,
  type ImportOptions,
  renameTensors,
  requireMatch,
  weightsOf,
} from '../checkpoint/foreign/import.ts';
import type { Npz } from '../checkpoint/foreign/npz.ts';
import { npyNumber, npyText } from '../checkpoint/npy.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import { formatShape, sameShape } from '../graph/shape.ts';
import type { Model } from '../models/model.ts';
import { UserError } from '../util/errors.ts';
import { fitted, parseJson } from '../util/json.ts';
import type { ChainerLogRow } from './chainer-log.ts';

export interface ChainerSnapshot {
  readonly weights: ImportedWeights;
  /**
   * By Tandem's names of the parameters, laid out as in a file. Each is the last step, with the rate and the sign in
   * it: v ← μv − ηg, w ← w + v. A parameter that was never updated has none.
   */
  readonly velocities: ReadonlyMap<string, StoredTensor>;
  readonly iteration: number;
  /** How many are complete. */
  readonly epoch: number;
  /** How many images of the next epoch are used, of `epochLength`. With ChainerMN, both are of one rank's share. */
  readonly position: number;
  readonly epochLength: number | undefined;
  /** Empty in the snapshot of any rank but the first. */
  readonly log: readonly ChainerLogRow[];
}

const OPTIMIZER = 'updater/optimizer:main/';
const ITERATOR = 'updater/iterator:main/';
const LOG = 'extensions/LogReport/_log';

/** Python writes these bare, which JSON forbids. Strings are matched so that they are passed over. */
const NOT_FINITE = /"(?:[^"\\]|\\.)*"?|(NaN|-?Infinity)/g;
const logSchema = z.array(z.record(z.string(), z.unknown()));

function parseLog(text: string, source: string): ChainerLogRow[] {
  const rows = fitted(logSchema, parseJson(text.replace(NOT_FINITE, (all, bare) => (bare ? `"${all}"` : all))));
  if (!rows) throw damaged(source, 'its log cannot be read');
  const isNumber = (value: unknown): boolean =>
    typeof value === 'number' || (typeof value === 'string' && /^(NaN|-?Infinity)$/.test(value));
  return rows.map((row) =>
    Object.fromEntries(Object.entries(row).flatMap(([key, value]) => (isNumber(value) ? [[key, Number(value)]] : []))),
  );
}

async function readProgress(npz: Npz, source: string): Promise<Omit<ChainerSnapshot, 'weights' | 'velocities'>> {
  const amount = async (name: string): Promise<number> => {
    const array = await npz.get(name)?.();
    const value = array ? npyNumber(array, `${source} (${name})`) : Number.NaN;
    if (!Number.isSafeInteger(value) || value < 0) throw damaged(source, `it has no usable ${name}`);
    return value;
  };
  const order = await (npz.get(`${ITERATOR}order`) ?? npz.get(`${ITERATOR}_order`))?.();
  const log = await npz.get(LOG)?.();
  return {
    iteration: await amount('updater/iteration'),
    epoch: await amount(`${ITERATOR}epoch`),
    position: await amount(`${ITERATOR}current_position`),
    epochLength: order?.shape[0],
    log: log ? parseLog(npyText(log, `${source} (${LOG})`), source) : [],
  };
}

export async function decodeChainerSnapshot(
  bytes: Uint8Array,
  source: string,
  model: Model,
  options: ImportOptions = {},
): Promise<ChainerSnapshot> {
  const file = await openForeignFile(bytes, source);
  if (!file?.snapshot) {
    throw new UserError(
      'cannot-resume',
      `${source} is not a Chainer trainer's snapshot. Give one, such as snapshot_epoch_3.npz or ` +
        'imagenet-example.0.5005, or start a new run from weights.',
    );
  }
  const match = requireMatch(file, model, options);
  const velocityKey = (key: string): string => `${OPTIMIZER}${key.slice(SNAPSHOT_MODEL.length)}/v`;
  const stored = await readTensors(file.snapshot, [...file.tensors.keys()].map(velocityKey), source);
  // Adam, for one, keeps something else under the same key.
  const other = [...stored.keys()].map((key) => key.replace(/v$/, 'm')).find((key) => file.snapshot!.has(key));
  if (other)
    throw new UserError(
      'cannot-resume',
      `${source} has ${other}, so its optimizer is not MomentumSGD. Start a new run from it.`,
    );
  const velocities = renameTensors(match, (key) => {
    const [velocity, { shape }] = [stored.get(velocityKey(key)), file.tensors.get(key)!];
    if (!velocity || sameShape(velocity.shape, shape)) return velocity;
    throw damaged(source, `${velocityKey(key)} is ${formatShape(velocity.shape)}, not ${formatShape(shape)}`);
  });
  return {
    weights: weightsOf(file, model, match, options),
    velocities,
    ...(await readProgress(file.snapshot, source)),
  };
}
