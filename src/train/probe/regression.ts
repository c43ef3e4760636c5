// Logistic regression, multinomial or one for each class, on features that stay on the device.

import type { Backend, Compiled } from '../../backends/backend.ts';
import { giveFirstState } from '../../backends/backend.ts';
import { ProgramBuilder } from '../../graph/builder.ts';
import { multiply } from '../../graph/expression.ts';
import { differentiate } from '../../graph/gradients.ts';
import type { Program } from '../../graph/program.ts';
import { programSet } from '../../graph/program.ts';
import { addScaled, dot } from '../../util/vectors.ts';
import { score } from '../task/loss.ts';
import type { Slope } from './lbfgs.ts';
import { minimise } from './lbfgs.ts';

export interface Examples {
  /** [images, width] */
  readonly features: Float32Array;
  readonly labels: Int32Array;
  /** [images, classes], for multi-label data. */
  readonly targets?: Float32Array;
  readonly classes: number;
}

/** Of a piece's features, and of its logits. Any WebGPU adapter has buffers for that. */
const MOST_ELEMENTS = 2 ** 24;
export const CONVERGENCE = { iterations: 100, tolerance: 1e-4 };

type Piece = readonly [first: number, end: number];

function programsOf([first, end]: Piece, width: number, { classes, targets }: Examples): [string, Program][] {
  const [builder, rows] = [new ProgramBuilder(), end - first];
  const head = builder.input('head', [classes, width]);
  const logits = builder.matmul(builder.state(`features${first}`, [rows, width]), head, false, true);
  const truth = targets ? builder.input('truth', [rows, classes]) : builder.input('truth', [rows], 'int32');
  const mean = score(builder, logits, truth, builder.input('weights', [rows])).loss;
  // Summed over the classes, so that each has a regression of its own.
  const loss = targets ? builder.map(multiply(mean, classes)) : mean;
  const [gradient] = differentiate(builder, loss, 1, [head]);
  return [
    [`logits${first}`, builder.finish({ logits })],
    [`slope${first}`, builder.finish({ loss, gradient: gradient! })],
  ];
}

/** A head is [classes, width], and has no bias. */
export class Regression {
  private constructor(
    private readonly compiled: Compiled,
    private readonly pieces: readonly Piece[],
    private readonly examples: Omit<Examples, 'features'>,
  ) {}

  static async open(backend: Backend, examples: Examples): Promise<Regression> {
    const { features, labels, targets, classes } = examples;
    const width = features.length / labels.length;
    const rows = Math.floor(MOST_ELEMENTS / Math.max(width, classes));
    const pieces = Array.from(
      { length: Math.ceil(labels.length / rows) },
      (_, at): Piece => [at * rows, Math.min(labels.length, (at + 1) * rows)],
    );
    const programs = Object.fromEntries(pieces.flatMap((piece) => programsOf(piece, width, examples)));
    const compiled = await backend.compile(programSet(programs), { isBrief: true });
    const state = pieces.map(([first, end]) => [`features${first}`, features.subarray(first * width, end * width)]);
    await giveFirstState(compiled, Object.fromEntries(state));
    return new Regression(compiled, pieces, { labels, targets, classes });
  }

  /** The head with the least sum of weighted losses plus `penalty` times half its squared norm. */
  fit(weights: Float32Array, penalty: number, start: Float32Array): Promise<Float32Array> {
    const slopeAt = async (head: Float32Array): Promise<Slope> => {
      let value = (penalty * dot(head, head)) / 2;
      const gradient = addScaled(new Float32Array(head.length), penalty, head);
      const { labels, targets, classes } = this.examples;
      for (const [first, end] of this.pieces) {
        const truth = targets?.slice(first * classes, end * classes) ?? labels.slice(first, end);
        const outputs = await this.compiled.run(`slope${first}`, { head, truth, weights: weights.slice(first, end) });
        value += outputs.loss![0]!;
        addScaled(gradient, 1, outputs.gradient!);
      }
      return { value, gradient };
    };
    return minimise(slopeAt, start, CONVERGENCE);
  }

  /** [images, classes] */
  async logits(head: Float32Array): Promise<Float32Array> {
    const { labels, classes } = this.examples;
    const all = new Float32Array(labels.length * classes);
    for (const [first] of this.pieces)
      all.set((await this.compiled.run(`logits${first}`, { head })).logits!, first * classes);
    return all;
  }

  dispose(): void {
    this.compiled.dispose();
  }
}
