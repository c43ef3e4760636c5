// NumPy's .npy: a signature, a header that is a Python literal, and one array's bytes.

import { type Shape, sizeOf } from '../graph/shape.ts';
import { UserError } from '../util/errors.ts';
import { damaged } from './damaged.ts';
import { ELEMENTS, type ElementType, readFloats, readNumbers } from './elements.ts';
import type { StoredTensor } from './safetensors.ts';

/** An array whose elements are not yet read. */
export interface NpyArray {
  /** NumPy's code without the byte order: `f4`, `U12`, `O`. */
  readonly type: string;
  readonly shape: Shape;
  readonly isBigEndian: boolean;
  readonly isColumnMajor: boolean;
  readonly data: Uint8Array;
}

const SIGNATURE = [0x93, ...new TextEncoder().encode('NUMPY')];
/** NumPy's own limits. */
const MAX_HEADER_BYTES = 10_000;
const MAX_AXES = 64;
const HEADER_ALIGNMENT = 64;
/** Chainer's log of a thousand epochs takes a tenth of it. */
const LONGEST_TEXT = 2 ** 22;
const LAST_CODE_POINT = 0x10ffff;
const NUMBER_TYPES = new Map<string, ElementType>(Object.entries(ELEMENTS));

function isNpy(bytes: Uint8Array): boolean {
  return SIGNATURE.every((byte, index) => bytes[index] === byte);
}

export function parseNpy(bytes: Uint8Array, source: string): NpyArray {
  if (!isNpy(bytes))
    throw new UserError('invalid-weights', `${source} is not a .npy file. Give an array that numpy.save wrote.`);
  const start = bytes[SIGNATURE.length] === 1 ? 10 : 12;
  const length = bytes.subarray(8, start).reduceRight((sum, byte) => sum * 256 + byte, 0);
  if (length > Math.min(MAX_HEADER_BYTES, bytes.length - start)) {
    throw damaged(source, 'its header is cut short or too long');
  }
  const header = new TextDecoder().decode(bytes.subarray(start, start + length));
  // A list in place of the type's code describes records.
  const type = /'descr': *(?:u?'([<>|=]?)([^']+)'|\[)/.exec(header);
  const order = /'fortran_order': *(True|False)/.exec(header)?.[1];
  // Python 2 wrote lengths as 256L.
  const lengths = /'shape': *\(((?:\d+L?, *)*(?:\d+L?)?)\)/.exec(header)?.[1];
  const shape = (lengths?.match(/\d+/g) ?? []).map(Number);
  if (!type || !order || lengths === undefined || shape.length > MAX_AXES || !shape.every(Number.isSafeInteger)) {
    throw damaged(source, 'its header cannot be read');
  }
  return {
    type: type[2] ?? 'records',
    shape,
    isBigEndian: type[1] === '>',
    isColumnMajor: order === 'True',
    data: bytes.subarray(start + length),
  };
}

/** Undefined for text, records and pickled objects. */
export function numberType({ type }: NpyArray): ElementType | undefined {
  return NUMBER_TYPES.get(type);
}

function toRowMajor(values: Float32Array, shape: Shape): Float32Array {
  const strides = shape.map((_, axis) => sizeOf(shape.slice(0, axis)));
  return values.map((_, index) => {
    let from = 0;
    for (let axis = shape.length - 1, rest = index; axis >= 0; rest = Math.floor(rest / shape[axis--]!)) {
      from += (rest % shape[axis]!) * strides[axis]!;
    }
    return values[from]!;
  });
}

/** The array's `count` units of `width` bytes, each with its lowest byte first. */
function littleEndianData(array: NpyArray, count: number, width: number, source: string): Uint8Array {
  const { data, isBigEndian } = array;
  if (data.length !== count * width) throw damaged(source, 'its length does not fit its shape');
  return isBigEndian ? data.map((_, index) => data[index + width - 1 - 2 * (index % width)]!) : data;
}

export function npyTensor(array: NpyArray, source: string): StoredTensor {
  const { shape } = array;
  const type = numberType(array);
  if (!type)
    throw new UserError(
      'invalid-weights',
      `${source} has type ${array.type}, which cannot be read. Save it as float32.`,
    );
  const values = readFloats(type, littleEndianData(array, sizeOf(shape), type.width, source));
  return { shape, values: array.isColumnMajor ? toRowMajor(values, shape) : values };
}

/** An array of one number, which float32 might round. */
export function npyNumber(array: NpyArray, source: string): number {
  const type = numberType(array);
  if (!type) throw damaged(source, 'it is not a number');
  return readNumbers(type, littleEndianData(array, 1, type.width, source))[0]!;
}

/** An array of one string: of UTF-32 or, from Python 2, of bytes. */
export function npyText(array: NpyArray, source: string): string {
  const [, kind, length] = array.type.match(/^([US])(\d+)$/) ?? [];
  if (!kind) throw damaged(source, 'it is not text');
  if (Number(length) > LONGEST_TEXT) throw damaged(source, 'its text is too long');
  const type = kind === 'U' ? ELEMENTS.u4 : ELEMENTS.u1;
  const codes = readNumbers(type, littleEndianData(array, Number(length), type.width, source));
  return Array.from(codes, (code) => String.fromCodePoint(Math.min(code, LAST_CODE_POINT))).join('');
}

/** Reads an array of any type of number as float32, row by row. `source` names the file in errors. */
export function decodeNpy(bytes: Uint8Array, source: string): StoredTensor {
  return npyTensor(parseNpy(bytes, source), source);
}

export function encodeNpy({ shape, values }: StoredTensor): Uint8Array {
  const lengths = shape.length === 1 ? `${shape[0]},` : shape.join(', ');
  const header = `{'descr': '<f4', 'fortran_order': False, 'shape': (${lengths}), }`;
  const start = Math.ceil((10 + header.length + 1) / HEADER_ALIGNMENT) * HEADER_ALIGNMENT;
  const length = start - 10;
  const bytes = new Uint8Array(start + values.byteLength);
  bytes.set([...SIGNATURE, 1, 0, length & 255, length >> 8]);
  bytes.set(new TextEncoder().encode(`${header.padEnd(length - 1)}\n`), 10);
  new Float32Array(bytes.buffer, start).set(values);
  return bytes;
}
