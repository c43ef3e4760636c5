// MXNet's .params: a list of arrays, each in one of four layouts, and then a list of their names.

import { sizeOf } from '../../graph/shape.ts';
import { UserError } from '../../util/errors.ts';
import { damaged } from '../damaged.ts';
import { ELEMENTS, type ElementType, readFloats, readNumbers } from '../elements.ts';
import type { StoredTensor } from '../safetensors.ts';

const SIGNATURE = [0x12, 0x01, 0, 0, 0, 0, 0, 0];
/** An array's first word. In the oldest layout, that is its number of axes instead. */
const LAYOUT = { v1: 0xf993fac8, v2: 0xf993fac9, v3: 0xf993faca };
const DENSE = 0;
const DEVICE_BYTES = 8;
const MAX_AXES = 32;
const MAX_ARRAYS = 100_000;

const { f2, f4, f8, bfloat16, b1, i1, i2, i4, i8, u1, u2, u4, u8 } = ELEMENTS;
/** In the order of MXNet's numbers for them. */
const DTYPES: readonly ElementType[] = [f4, f8, f2, u1, i4, i1, i8, b1, i2, u2, u4, u8, bfloat16];

class Cursor {
  private position = 0;

  constructor(
    private readonly bytes: Uint8Array,
    readonly source: string,
  ) {}

  get isAtEnd(): boolean {
    return this.position === this.bytes.length;
  }

  take(length: number): Uint8Array {
    if (!(length <= this.bytes.length - this.position)) throw damaged(this.source, 'it is cut short');
    this.position += length;
    return this.bytes.subarray(this.position - length, this.position);
  }

  number(type: ElementType): number {
    return readNumbers(type, this.take(type.width))[0]!;
  }
}

export function isParams(bytes: Uint8Array): boolean {
  return SIGNATURE.every((byte, index) => bytes[index] === byte);
}

/** Null for an array that was never given values. */
function readArray(file: Cursor): StoredTensor | null {
  const layout = file.number(u4);
  if ((layout === LAYOUT.v2 || layout === LAYOUT.v3) && file.number(i4) !== DENSE) {
    throw new UserError(
      'invalid-weights',
      `${file.source} holds a sparse array. Save it again after tostype('default').`,
    );
  }
  const isOldest = !Object.values(LAYOUT).includes(layout);
  const axes = isOldest ? layout : file.number(i4);
  if (axes === (layout === LAYOUT.v3 ? -1 : 0)) return null;
  if (axes < 0 || axes > MAX_AXES) throw damaged(file.source, `an array has ${axes} axes`);
  const shape = Array.from({ length: axes }, () => file.number(isOldest ? u4 : i8));
  if (shape.some((length) => length < 0)) throw damaged(file.source, 'an array has a negative length');
  file.take(DEVICE_BYTES);
  const type = DTYPES[file.number(i4)];
  if (!type) throw damaged(file.source, 'an array has an unknown type');
  return { shape, values: readFloats(type, file.take(sizeOf(shape) * type.width)) };
}

/** Reads every array as float32. `source` names the file in errors. */
export function decodeParams(bytes: Uint8Array, source: string): Map<string, StoredTensor> {
  const file = new Cursor(bytes, source);
  file.take(2 * SIGNATURE.length);
  const count = file.number(u8);
  if (count > MAX_ARRAYS) throw damaged(source, `it claims ${count} arrays`);
  const arrays = Array.from({ length: count }, () => readArray(file));
  const nameCount = file.number(u8);
  if (nameCount !== count) {
    if (nameCount > 0 || !file.isAtEnd) throw damaged(source, `it has ${nameCount} names for ${count} arrays`);
    throw new UserError(
      'invalid-weights',
      `${source} holds arrays without names. Give a file that save_parameters wrote.`,
    );
  }
  const names = arrays.map(() => new TextDecoder().decode(file.take(file.number(u8))));
  if (!file.isAtEnd) throw damaged(source, 'it goes on after its last name');
  if (new Set(names).size < count) throw damaged(source, 'two arrays have one name');
  return new Map(arrays.flatMap((array, index) => (array ? [[names[index]!, array]] : [])));
}
