// Gluon's and Chainer's files, from the names that they really write. The other side of test/oracle/foreign.py.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } from '@zip.js/zip.js';
import { encodeNpy } from '../../src/checkpoint/npy.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { drawn, VALUES } from './oracle.ts';
import { ROOT } from './paths.ts';

const readNames = (name) => JSON.parse(gunzipSync(readFileSync(join(VALUES, `${name}-names.json.gz`))).toString());

/** By model, with 10 classes: `shapes`, and the names of the same tensors as `counter`, `structural` and `symbolic`. */
export const GLUON_NAMES = readNames('gluon');
/** By model, each name's shape. ChainerMN's models have 1000 classes, the Food-101 script's 10. */
export const CHAINER_NAMES = readNames('chainer');

export const FIXTURES = join(ROOT, 'test/fixtures/foreign');

export function readFixture(name) {
  const bytes = readFileSync(join(FIXTURES, name));
  return name.endsWith('.gz') ? gunzipSync(bytes) : bytes;
}

/** The names and shapes in a model's file. */
export function listingOf(model, scheme = 'counter') {
  const gluon = GLUON_NAMES[model];
  return gluon ? gluon[scheme].map((name, index) => [name, gluon.shapes[index]]) : Object.entries(CHAINER_NAMES[model]);
}

/** The same as `first_values` in test/oracle/foreign.py. */
export function firstValues(name, shape) {
  const bound = Math.sqrt(6 / sizeOf(shape.slice(shape[0] === 1 ? 2 : 1)));
  const range = shape.length > 1 ? [-bound, bound] : /(gamma|beta|_var)$/.test(name) ? [0.5, 1.5] : [-0.3, 0.3];
  return drawn(name, shape, ...range);
}

/** As `openForeignFile` would give it. */
export function fileOf(listing, values = firstValues) {
  const entries = listing.map(([name, shape], index) => [name, { shape, values: values(name, shape, index) }]);
  return { source: 'file', tensors: new Map(entries) };
}

export function rawNpy(descr, shape, data) {
  const header = `{'descr': '${descr}', 'fortran_order': False, 'shape': (${shape.map((n) => `${n},`).join(' ')}), }\n`;
  const start = Buffer.from([0x93, ...Buffer.from('NUMPY'), 1, 0, header.length & 255, header.length >> 8]);
  return Buffer.concat([start, Buffer.from(header), Buffer.from(data.buffer, data.byteOffset, data.byteLength)]);
}

export async function zipOf(files, options) {
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false, level: 0, ...options });
  for (const [name, bytes] of Object.entries(files))
    await writer.add(name, new Uint8ArrayReader(new Uint8Array(bytes)));
  return writer.close();
}

export function npzOf(arrays, options) {
  return zipOf(Object.fromEntries(Object.entries(arrays).map(([name, bytes]) => [`${name}.npy`, bytes])), options);
}

/**
 * The members of a trainer's snapshot of one of the Chainer scripts' models, for `npzOf`. Weights are `firstValues`.
 * A velocity is drawn under its key, from -0.001 to 0.001. `log` is rows, or their text.
 */
export function snapshotMembers(model, progress = {}) {
  const { iteration = 6, epoch = 2, position = 0, epochLength = 12, log = [] } = progress;
  const whole = (value) => rawNpy('<i8', [], BigInt64Array.of(BigInt(value)));
  const text = [...(typeof log === 'string' ? log : JSON.stringify(log))].map((letter) => letter.codePointAt(0));
  const members = {
    'updater/iteration': whole(iteration),
    'updater/iterator:main/epoch': whole(epoch),
    'updater/iterator:main/current_position': whole(position),
    'updater/iterator:main/order': rawNpy('<i8', [epochLength], new BigInt64Array(epochLength)),
    'extensions/LogReport/_log': rawNpy(`<U${text.length}`, [], Uint32Array.from(text)),
  };
  for (const [name, shape] of listingOf(model)) {
    members[`updater/model:main/${name}`] = encodeNpy({ shape, values: firstValues(name, shape) });
    const key = `updater/optimizer:main/${name}/v`;
    if (/\/(W|b|gamma|beta)$/.test(name)) members[key] = encodeNpy({ shape, values: drawn(key, shape, -1e-3, 1e-3) });
  }
  return members;
}
