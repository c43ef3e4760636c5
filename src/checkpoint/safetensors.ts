// The safetensors format: a length, a JSON header, and the tensors' little-endian bytes with no gaps.

import crc32 from 'crc-32';
import { z } from 'zod';
import { type Shape, sizeOf } from '../graph/shape.ts';
import { UserError } from '../util/errors.ts';
import { fitted, parseJson } from '../util/json.ts';
import { damaged } from './damaged.ts';
import { ELEMENTS, type ElementType, readFloats } from './elements.ts';

export interface StoredTensor {
  readonly shape: Shape;
  readonly values: Float32Array;
}

interface Safetensors {
  readonly tensors: ReadonlyMap<string, StoredTensor>;
  readonly metadata: Readonly<Record<string, string>>;
}

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;

/** Parsing costs by the value, not by the byte. These allow some 100,000 tensors, and a million classes in the metadata. */
const MOST_VALUES = { inHeader: 1_000_000, withMetadata: 8_000_000 };

/** In the metadata, which other readers pass over: the CRC-32 of each tensor's bytes, by name. */
const CHECKSUMS = 'tandem.crc32';
const checksumsSchema = z.record(z.string(), z.number());
const checksumOf = (bytes: Uint8Array): number => crc32.buf(bytes) >>> 0;

const DTYPES = new Map<string, ElementType>([
  ['F32', ELEMENTS.f4],
  ['F64', ELEMENTS.f8],
  ['F16', ELEMENTS.f2],
  ['BF16', ELEMENTS.bfloat16],
  ['I64', ELEMENTS.i8],
  ['I8', ELEMENTS.i1],
  ['U8', ELEMENTS.u1],
]);

const natural = z.number().int().min(0);
const headerSchema = z
  .object({ __metadata__: z.record(z.string(), z.string()).nullish() })
  .catchall(z.object({ dtype: z.string(), shape: z.array(natural), data_offsets: z.tuple([natural, natural]) }));

export function isSafetensors(bytes: Uint8Array): boolean {
  return bytes.length >= 10 && bytes[8] === '{'.charCodeAt(0);
}

const [QUOTE, BACKSLASH, COMMA, BRACKET, BRACE] = new TextEncoder().encode('"\\,[{');

/** Counts what begins a value. A string of the metadata may be JSON too, which is parsed later. */
function hasTooManyValues(header: Uint8Array): boolean {
  let [inHeader, withMetadata, isInString] = [0, 0, false];
  for (let at = 0; at < header.length; at++) {
    const byte = header[at];
    if (byte === BACKSLASH) at++;
    else if (byte === QUOTE) isInString = !isInString;
    else if (byte === COMMA || byte === BRACKET || byte === BRACE) {
      if (++withMetadata > MOST_VALUES.withMetadata || (!isInString && ++inHeader > MOST_VALUES.inHeader)) return true;
    }
  }
  return false;
}

/** Reads every tensor as float32. `source` names the file in errors. */
export function decodeSafetensors(bytes: Uint8Array, source: string): Safetensors {
  if (!isSafetensors(bytes)) {
    throw new UserError(
      'invalid-weights',
      `${source} is not a safetensors file. Give a run's best.safetensors or last.safetensors, or weights that ` +
        'PyTorch saved with safetensors.torch.save_file.',
    );
  }
  const headerLength = Number(new DataView(bytes.buffer, bytes.byteOffset).getBigUint64(0, true));
  if (headerLength > Math.min(MAX_HEADER_BYTES, bytes.length - 8))
    throw damaged(source, 'its header is cut short or too long');
  const json = bytes.subarray(8, 8 + headerLength);
  if (hasTooManyValues(json)) throw damaged(source, 'its header has more entries than any model needs');
  const header = fitted(headerSchema, parseJson(json));
  if (!header) throw damaged(source, 'its header cannot be read');

  const { __metadata__, ...entries } = header;
  const { [CHECKSUMS]: listed = '{}', ...metadata } = __metadata__ ?? {};
  const checksums = fitted(checksumsSchema, parseJson(listed));
  if (!checksums) throw damaged(source, 'its checksums cannot be read');
  const data = bytes.subarray(8 + headerLength);
  const inOrder = Object.entries(entries).sort(
    ([, { data_offsets: a }], [, { data_offsets: b }]) => a[0] - b[0] || a[1] - b[1],
  );
  const tensors = new Map<string, StoredTensor>();
  let position = 0;
  for (const [name, { dtype, shape, data_offsets: offsets }] of inOrder) {
    const type = DTYPES.get(dtype);
    if (!type)
      throw new UserError(
        'invalid-weights',
        `${source}: ${name} has type ${dtype}, which cannot be read. Save it as float32.`,
      );
    const end = position + sizeOf(shape) * type.width;
    if (offsets[0] !== position || offsets[1] !== end)
      throw damaged(source, `the place of ${name} does not fit its shape`);
    if (end > data.length) throw damaged(source, `it ends before ${name} does`);
    const stored = data.subarray(position, end);
    // Another program may have converted a tensor, and kept the metadata.
    if (dtype === 'F32' && Object.hasOwn(checksums, name) && checksums[name] !== checksumOf(stored))
      throw damaged(source, `the values of ${name} do not match their checksum`);
    tensors.set(name, { shape, values: readFloats(type, stored) });
    position = end;
  }
  if (position !== data.length) throw damaged(source, 'it goes on after its last tensor');
  return { tensors, metadata };
}

/** A tensor as it is written. */
export interface FileTensor {
  readonly shape: Shape;
  /** Uint16 holds the bits of float16. */
  readonly values: Float32Array | Uint16Array | Int8Array;
}

const DTYPE_BY_WIDTH: Readonly<Record<number, string>> = { 4: 'F32', 2: 'F16', 1: 'I8' };

export function encodeSafetensors({
  tensors,
  metadata,
}: Pick<Safetensors, 'metadata'> & { readonly tensors: ReadonlyMap<string, FileTensor> }): Uint8Array {
  // The widest first, so that each is aligned.
  const parts = [...tensors]
    .sort(([, a], [, b]) => b.values.BYTES_PER_ELEMENT - a.values.BYTES_PER_ELEMENT)
    .map(([name, { shape, values }]) => ({
      ...{ name, shape, dtype: DTYPE_BY_WIDTH[values.BYTES_PER_ELEMENT] },
      data: new Uint8Array(values.buffer, values.byteOffset, values.byteLength),
    }));
  let dataLength = 0;
  const entries = parts.map(({ name, dtype, shape, data }) => {
    dataLength += data.length;
    return [name, { dtype, shape, data_offsets: [dataLength - data.length, dataLength] }];
  });
  const checksums = parts.map(({ name, data }) => [name, checksumOf(data)]);
  const __metadata__ = { ...metadata, [CHECKSUMS]: JSON.stringify(Object.fromEntries(checksums)) };
  const header = new TextEncoder().encode(JSON.stringify({ __metadata__, ...Object.fromEntries(entries) }));
  const headerLength = Math.ceil(header.length / 8) * 8;

  const bytes = new Uint8Array(8 + headerLength + dataLength);
  new DataView(bytes.buffer).setBigUint64(0, BigInt(headerLength), true);
  bytes.fill(' '.charCodeAt(0), 8, 8 + headerLength).set(header, 8);
  let position = 8 + headerLength;
  for (const { data } of parts) {
    bytes.set(data, position);
    position += data.length;
  }
  return bytes;
}
