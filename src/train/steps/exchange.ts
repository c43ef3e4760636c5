// Between `gradients` and `apply`, ranks add up their gradients and average their running statistics. So each has the
// same state after every step, and any one of them can evaluate or save.

import type { Mirror } from '../../backends/backend.ts';
import { mirrorOf } from '../../backends/mirror.ts';
import { isParameter, tensorsOf } from '../../models/layer.ts';
import { gradientName } from '../programs/programs.ts';
import type { Run } from '../run/run.ts';
import type { Ranks } from './ranks.ts';

export class Exchange {
  private readonly gradients: Mirror;
  private readonly statistics: Mirror;

  /** With `isHalf` the gradients travel in 16 bits. The statistics never do: they move by less than that could tell. */
  constructor(
    { compiled, programs, spec }: Pick<Run, 'compiled' | 'programs' | 'spec'>,
    private readonly ranks: Ranks,
    private readonly isHalf = false,
  ) {
    const tensors = tensorsOf(spec.layers);
    const gradients = tensors.filter(isParameter).map(({ name }) => gradientName(name));
    const statistics = tensors.filter((tensor) => !isParameter(tensor)).map(({ name }) => name);
    this.gradients = mirrorOf(compiled, programs, gradients);
    this.statistics = mirrorOf(compiled, programs, statistics);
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
