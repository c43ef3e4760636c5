// What a GPU gets for a step on WebGPU, and what real compilers make of it. They are counts, not times.

import { terminal } from '../../node/cli/terminal/terminal.ts';
import { PRECISIONS } from '../../src/graph/program.ts';
import { bytes } from '../../src/util/format.ts';
import { ON_GPU } from '../contest.ts';
import { markdownTable } from '../markdown.ts';
import type { Part } from '../part.ts';
import { verdictCell } from '../tables.ts';
import { openRadv, validateWithNaga } from '../webgpu/compilers.ts';
import { CARD_IN_FIREFOX, dispatchesOf, distinct } from '../webgpu/plans.ts';
import { GPU_MODELS } from './gpu.ts';

/** For resnet50 in fp32. */
const MOST = { dispatches: 480, bytes: 24e9 };
/** A Radeon RX 6800's. */
const FAMILY = 'navi21';

export const WEBGPU_COUNTS: Part = {
  title: "WebGPU's dispatches for a GPU, and what naga and RADV make of them, with no GPU",
  async run({ models = GPU_MODELS }) {
    const compile = await openRadv(FAMILY);
    const rows = [];
    for (const step of models.flatMap((model) => PRECISIONS.map((precision) => ({ model, precision, ...ON_GPU })))) {
      terminal.note(`Compiling ${step.model}, ${step.precision}.`);
      await validateWithNaga(distinct(dispatchesOf(step, CARD_IN_FIREFOX)));
      const dispatches = dispatchesOf(step);
      const shaders = distinct(dispatches);
      const statistics = await compile(shaders);
      const spills = statistics.map((each) => each['Spilled VGPRs'] + each['Spilled SGPRs'] + each['Scratch size']);
      rows.push({
        ...step,
        dispatches: dispatches.length,
        bytes: dispatches.reduce((sum, each) => sum + each.bytes, 0),
        pipelines: shaders.length,
        registers: Math.max(...statistics.map(({ VGPRs }) => VGPRs)),
        spilling: shaders.filter((_, index) => spills[index]! > 0).map(({ label }) => label),
      });
    }
    const table = markdownTable([
      ['Step', 'Dispatches', 'Accessed', 'Pipelines', 'Most registers', 'Kernels that spill', 'Target', 'Met'],
      ...rows.map((row) => {
        const hasCounts = row.model === 'resnet50' && row.precision === 'fp32';
        const isWithin = !hasCounts || (row.dispatches <= MOST.dispatches && row.bytes <= MOST.bytes);
        return [
          `${row.model}, ${row.precision}`,
          ...[row.dispatches, bytes(row.bytes), row.pipelines, row.registers, row.spilling.length].map(String),
          hasCounts ? `${MOST.dispatches} dispatches, ${bytes(MOST.bytes)}, no spills` : 'No spills',
          verdictCell(isWithin && row.spilling.length === 0),
        ];
      }),
    ]);
    const method = `Batch ${ON_GPU.batchSize}, ${ON_GPU.size} px, untuned. Registers are RADV's for ${FAMILY}. naga takes every shader.`;
    return { paragraphs: [method, table], rows };
  },
};
