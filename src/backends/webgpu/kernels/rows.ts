// Kernels that sum along the last axis, and then use the sums there: layer norm and softmax. Some threads share a row,
// which they read again from the cache for each pass.

import { type Dispatch, type Lanes, lanesAt, repeat, Shader, type Target, type Task } from '../shader.ts';
import { quadsIn } from '../tensor.ts';

/** The most threads that share a row. A software adapter pays dearly for their barriers. */
export const SHARES: Record<string, number> = { row32: 32, row8: 8, row1: 1 };

const THREADS = 64;

interface Rows {
  readonly label: string;
  readonly rows: number;
  readonly length: number;
  /** From one row to the next. */
  readonly stride: number;
}

/** Writes passes over a row. Their statements see the `row`, and a quad's `channel` and its address `at`. */
export class RowWriter {
  readonly shader: Shader;
  /** For loads and stores. */
  readonly lanes: Lanes;

  constructor(
    target: Target,
    private readonly extent: Rows,
    private readonly threads: number,
  ) {
    this.shader = new Shader(target);
    this.lanes = extent.stride % 4 === 0 ? null : lanesAt('channel', extent.length);
  }

  each(statements: string): string {
    const { length, stride } = this.extent;
    return `for (var channel = 4 * own; channel < select(0u, ${length}u, isRow); channel += ${4 * this.threads}) {
      let at = row * ${stride} + channel;
      ${statements}
    }`;
  }

  /** The quad, with `filler` past the row's end. */
  within(quad: string, filler = '0'): string {
    const { length } = this.extent;
    return length % 4 === 0
      ? quad
      : `select(vec4f(${filler}), ${quad}, channel + vec4u(0, 1, 2, 3) < vec4u(${length}))`;
  }

  /** Declares an f32 for each term: its sum, or its maximum, over the row. `prepare` comes before the terms. */
  fold(terms: Readonly<Record<string, string>>, prepare = '', kind: 'sum' | 'max' = 'sum'): string {
    const entries = Object.entries(terms);
    const nothing = kind === 'sum' ? '0' : '-0x1.fffffep127f';
    const combine = (a: string, b: string): string => (kind === 'sum' ? `(${a} + ${b})` : `max(${a}, ${b})`);
    const lines = (line: (name: string, term: string) => string): string =>
      entries.map((entry) => line(...entry)).join('\n');
    const total = (name: string): string => {
      const own = combine(combine(`${name}s.x`, `${name}s.y`), combine(`${name}s.z`, `${name}s.w`));
      if (this.threads <= this.shader.target.subgroupSize) {
        const round = (bit: number): string => `${name} = ${combine(name, this.shader.shuffled(name, 1 << bit))};`;
        return `var ${name} = ${own};\n${repeat(Math.log2(this.threads), round)}`;
      }
      this.shader.declare(`var<workgroup> ${name}Parts: array<f32, ${THREADS}>;`);
      return `${name}Parts[thread] = ${own};
        workgroupBarrier();
        var ${name} = f32(${nothing});
        ${repeat(this.threads, (other) => `${name} = ${combine(name, `${name}Parts[thread - own + ${other}]`)};`)}`;
    };
    return `${lines((name) => `var ${name}s = vec4f(${nothing});`)}
      ${this.each(`${prepare}\n${lines((name, term) => `${name}s = ${combine(`${name}s`, this.within(term, nothing))};`)}`)}
      ${lines(total)}`;
  }
}

export function rowsTask(target: Target, extent: Rows, write: (writer: RowWriter) => string): Task {
  const { label, rows, length } = extent;
  const build = (variant: string): Dispatch[] => {
    const threads = Math.min(SHARES[variant]!, 2 ** Math.floor(Math.log2(quadsIn(length))));
    const writer = new RowWriter(target, extent, threads);
    const body = `let row = group * ${THREADS / threads} + thread / ${threads};
      let own = thread % ${threads};
      let isRow = row < ${rows};
      ${write(writer)}`;
    return [writer.shader.launch({ label, threads: THREADS, groups: Math.ceil((rows * threads) / THREADS), body })];
  };
  const variants = Object.keys(SHARES);
  return { key: label, variants: target.isSoftware ? variants.toReversed() : variants, build };
}
