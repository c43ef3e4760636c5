// All randomness is a pure function of a key, so that workers, ranks and restarts change nothing.

/** Shifts and odd multipliers of the integer hash "lowbias32". Back ends repeat it on the device for dropout. */
export const MIX = { shifts: [16, 15, 16], multipliers: [0x7feb352d, 0x846ca68b] } as const;

function mix(word: number): number {
  const first = Math.imul(word ^ (word >>> MIX.shifts[0]), MIX.multipliers[0]);
  const second = Math.imul(first ^ (first >>> MIX.shifts[1]), MIX.multipliers[1]);
  return second ^ (second >>> MIX.shifts[2]);
}

/** The sum is written as a signed one, which the engine keeps in an integer. */
const absorb = (key: number, word: number): number => mix((key + (0x9e3779b9 | 0)) ^ word);

/** Folds 32-bit integers and strings into one signed 32-bit key. */
export function hash(...parts: readonly (number | string)[]): number {
  let key = 0;
  for (const part of parts) {
    if (typeof part === 'number') key = absorb(key, part);
    else for (let i = 0; i < part.length; i++) key = absorb(key, part.charCodeAt(i));
  }
  return key;
}

/** Number `index` of a key's stream, in [0, 1). It has 24 bits, so float32 holds it exactly. */
export function uniformAt(key: number, index: number): number {
  return (mix(key ^ mix(index)) >>> 8) / 2 ** 24;
}

/** Gives each key an equal part of `values`, for the start of the stream of that key and the salt. */
export function fillUniform(values: Float32Array, keys: ArrayLike<number>, salt: number): Float32Array {
  const each = values.length / keys.length;
  for (let i = 0; i < values.length; i++) values[i] = uniformAt(keys[Math.floor(i / each)]! ^ salt, i % each);
  return values;
}

/** Reads a key's stream from its start. */
export class Random {
  private index = 0;

  constructor(private readonly key: number) {}

  uniform(low = 0, high = 1): number {
    return low + (high - low) * uniformAt(this.key, this.index++);
  }

  /** An integer in [0, count). Two draws, because 24 bits are unevenly shared among a million choices. */
  below(count: number): number {
    return Math.floor((this.uniform() + this.uniform() / 2 ** 24) * count);
  }

  /** Normal values around zero, by Marsaglia's polar method. */
  normals(count: number, deviation: number): Float32Array {
    const values = new Float32Array(count + 1);
    for (let filled = 0; filled < count; ) {
      const x = this.uniform(-1, 1);
      const y = this.uniform(-1, 1);
      const radius = x * x + y * y;
      if (radius >= 1 || radius === 0) continue;
      const scale = deviation * Math.sqrt((-2 * Math.log(radius)) / radius);
      values[filled++] = x * scale;
      values[filled++] = y * scale;
    }
    return values.subarray(0, count);
  }

  /** From Beta(alpha, alpha), as the share of one of two gamma values. */
  beta(alpha: number): number {
    return 1 / (1 + Math.exp(this.logOfGamma(alpha) - this.logOfGamma(alpha)));
  }

  /** By Marsaglia and Tsang's method. A value of a small shape would itself underflow. */
  private logOfGamma(shape: number): number {
    const logOfUniform = (): number => Math.log(1 - this.uniform());
    if (shape < 1) return this.logOfGamma(shape + 1) + logOfUniform() / shape;
    const centre = shape - 1 / 3;
    for (;;) {
      const normal = this.normals(1, 1)[0]!;
      const cube = (1 + normal / Math.sqrt(9 * centre)) ** 3;
      const bound = normal ** 2 / 2 + centre * (1 - cube + Math.log(cube));
      if (cube > 0 && logOfUniform() < bound) return Math.log(centre * cube);
    }
  }

  permutation(count: number): Int32Array {
    const order = new Int32Array(count);
    for (let i = 0; i < count; i++) {
      const other = this.below(i + 1);
      order[i] = order[other]!;
      order[other] = i;
    }
    return order;
  }
}
