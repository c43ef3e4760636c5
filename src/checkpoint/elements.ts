// The types of number that files of tensors hold, under NumPy's codes: a kind and a width in bytes.

export interface ElementType {
  readonly width: number;
  /** Is given a buffer of its own, since a file promises no alignment. */
  read(littleEndian: ArrayBuffer): ArrayLike<number>;
}

function halfToFloat(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  const magnitude =
    exponent === 31
      ? fraction
        ? Number.NaN
        : Infinity
      : exponent
        ? (1 + fraction) * 2 ** (exponent - 15)
        : fraction * 2 ** -14;
  return bits & 0x8000 ? -magnitude : magnitude;
}

export const ELEMENTS = {
  f2: { width: 2, read: (buffer) => new Float32Array(new Uint16Array(buffer)).map(halfToFloat) },
  f4: { width: 4, read: (buffer) => new Float32Array(buffer) },
  f8: { width: 8, read: (buffer) => new Float64Array(buffer) },
  bfloat16: {
    width: 2,
    read: (buffer) => new Float32Array(new Uint32Array(new Uint16Array(buffer)).map((bits) => bits << 16).buffer),
  },
  b1: { width: 1, read: (buffer) => new Uint8Array(buffer) },
  i1: { width: 1, read: (buffer) => new Int8Array(buffer) },
  i2: { width: 2, read: (buffer) => new Int16Array(buffer) },
  i4: { width: 4, read: (buffer) => new Int32Array(buffer) },
  i8: { width: 8, read: (buffer) => Float64Array.from(new BigInt64Array(buffer), Number) },
  u1: { width: 1, read: (buffer) => new Uint8Array(buffer) },
  u2: { width: 2, read: (buffer) => new Uint16Array(buffer) },
  u4: { width: 4, read: (buffer) => new Uint32Array(buffer) },
  u8: { width: 8, read: (buffer) => Float64Array.from(new BigUint64Array(buffer), Number) },
} satisfies Record<string, ElementType>;

export function readNumbers(type: ElementType, littleEndian: Uint8Array): ArrayLike<number> {
  return type.read(new Uint8Array(littleEndian).buffer);
}

export function readFloats(type: ElementType, littleEndian: Uint8Array): Float32Array {
  const numbers = readNumbers(type, littleEndian);
  return numbers instanceof Float32Array ? numbers : new Float32Array(numbers);
}
