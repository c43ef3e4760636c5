// On a back end that cannot sum over ranks itself, they add up their gradients and average their running statistics
// through the host, between `gradients` and `apply`.

import type { Compiled } from '../../backends/backend.ts';
import { sizeOf } from '../../graph/shape.ts';
import { isParameter, type NamedTensor, tensorsOf } from '../../models/layer.ts';
import type { Ranks } from '../distributed/ranks.ts';
import { gradientName } from '../programs/programs.ts';
import type { Run } from '../run/run.ts';

/** State tensors side by side, in memory that lasts. */
class Mirror {
  readonly values: Float32Array;
  private readonly views: Record<string, Float32Array> = {};

  constructor(
    private readonly compiled: Compiled,
    tensors: readonly Pick<NamedTensor, 'name' | 'shape'>[],
  ) {
    this.values = new Float32Array(tensors.reduce((sum, { shape }) => sum + sizeOf(shape), 0));
    let start = 0;
    for (const { name, shape } of tensors) {
      this.views[name] = this.values.subarray(start, start + sizeOf(shape));
      start += sizeOf(shape);
    }
  }

  async read(): Promise<void> {
    const state = await this.compiled.readState(Object.keys(this.views));
    for (const [name, view] of Object.entries(this.views)) view.set(state[name]!);
  }

  write(): Promise<void> {
    return this.compiled.writeState(this.views);
  }
}

export class Exchange {
  private readonly gradients: Mirror;
  private readonly statistics: Mirror;

  /** With `isHalf` the gradients travel in 16 bits. The statistics never do: they move by less than that could tell. */
  constructor(
    { compiled, spec }: Pick<Run, 'compiled' | 'spec'>,
    private readonly ranks: Ranks,
    private readonly isHalf = false,
  ) {
    const tensors = tensorsOf(spec.layers);
    const gradients = tensors.filter(isParameter).map(({ name, shape }) => ({ name: gradientName(name), shape }));
    const statistics = tensors.filter((tensor) => !isParameter(tensor));
    this.gradients = new Mirror(compiled, gradients);
    this.statistics = new Mirror(compiled, statistics);
  }

  async run(): Promise<void> {
    const { gradients, statistics, ranks } = this;
    await gradients.read();
    await ranks.sum(gradients.values, this.isHalf);
    await gradients.write();

    await statistics.read();
    await ranks.sum(statistics.values);
    for (let i = 0; i < statistics.values.length; i++) statistics.values[i]! /= ranks.size;
    await statistics.write();
  }
}
