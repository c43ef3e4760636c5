// What XLA makes of a step for an H100, against the same step in plain JAX. They are the compiler's counts, not times.

import { terminal } from '../../node/cli/terminal/terminal.ts';
import { TENSORFLOW_VERSION } from '../../node/host/backends/tensorflow/wheels.ts';
import type { Precision } from '../../src/graph/program.ts';
import { bytes, grouped } from '../../src/util/format.ts';
import { figure, markdownTable } from '../markdown.ts';
import { notRun, type Part } from '../part.ts';
import { missingModules, python, runToEnd } from '../processes.ts';
import { verdictCell } from '../tables.ts';
import { compileForH100, installCompiler } from '../xla/compiler.ts';
import { exportStep } from '../xla/export.ts';
import { kernelsIn } from '../xla/kernels.ts';

interface Counts {
  readonly kernels: number;
  readonly bytes: number;
  readonly temporaryBytes: number;
}

const STEPS: readonly { model: string; precision: Precision; most?: Pick<Counts, 'kernels' | 'bytes'> }[] = [
  { model: 'resnet50', precision: 'mixed', most: { kernels: 950, bytes: 90e9 } },
  { model: 'resnet50', precision: 'fp32' },
  { model: 'mobilenetv2_100', precision: 'mixed' },
  { model: 'seresnext50_32x4d', precision: 'mixed' },
  { model: 'vit_small_patch16_224', precision: 'mixed' },
  { model: 'convnext_tiny', precision: 'mixed' },
];
const MOST_OF_REFERENCE = 1.05;
const SHAPE = { batchSize: 256, size: 224 };

async function count(hlo: string): Promise<Counts> {
  const { optimised, temporaryBytes } = await compileForH100(hlo);
  const kernels = kernelsIn(optimised);
  return { kernels: kernels.length, bytes: kernels.reduce((sum, kernel) => sum + kernel.bytes, 0), temporaryBytes };
}

export const XLA_COUNTS: Part = {
  title: "XLA's kernels for an H100, against those of plain JAX, with no GPU",
  async run({ models }) {
    const missing = await missingModules('jax');
    if (missing) return notRun(missing);
    await installCompiler();
    const rows = [];
    for (const { most, ...work } of STEPS.filter(({ model }) => models?.includes(model) ?? true)) {
      terminal.note(`Compiling ${work.model}, ${work.precision}.`);
      const step = { ...work, ...SHAPE };
      const [ours, theirs] = await Promise.all([
        exportStep(step).then(({ hlo }) => count(hlo)),
        runToEnd(python('jax_step.py', step, { JAX_PLATFORMS: 'cpu' })).then(({ stdout }) => count(stdout)),
      ]);
      const isWithin = !most || (ours.kernels <= most.kernels && ours.bytes <= most.bytes);
      rows.push({ ...work, ours, theirs, most, isMet: isWithin && ours.bytes <= MOST_OF_REFERENCE * theirs.bytes });
    }
    const table = markdownTable([
      ['Step', 'Kernels', "JAX's", 'Accessed', "JAX's", 'Ratio', 'Temporary memory', "JAX's", 'Target', 'Met'],
      ...rows.map(({ model, precision, ours, theirs, most, isMet }) => [
        `${model}, ${precision}`,
        ...[ours.kernels, theirs.kernels].map(grouped),
        ...[ours.bytes, theirs.bytes].map(bytes),
        figure(ours.bytes / theirs.bytes),
        ...[ours.temporaryBytes, theirs.temporaryBytes].map(bytes),
        most ? `${most.kernels} kernels, ${bytes(most.bytes)}` : `${MOST_OF_REFERENCE}× at most`,
        verdictCell(isMet),
      ]),
    ]);
    const method = `Batch ${SHAPE.batchSize}, ${SHAPE.size} px. Both are compiled by TensorFlow ${TENSORFLOW_VERSION}'s XLA.`;
    return { paragraphs: [method, table], rows };
  },
};
