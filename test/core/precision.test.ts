// Which values TensorFlow's graph keeps in 16 bits.

import { expect, test } from 'vitest';
import { NATIVE_ABILITIES } from '../../src/backends/cpu/steps.ts';
import { TENSORFLOW_SUPPLIES } from '../../src/backends/tensorflow/elementwise.ts';
import { attribute, CPU } from '../../src/backends/tensorflow/graph-def.ts';
import { lowerProgramSet } from '../../src/backends/tensorflow/lower.ts';
import { Storage } from '../../src/backends/tensorflow/storage.ts';
import { expandComposites } from '../../src/graph/expand.ts';
import { activationsIn } from '../../src/graph/precision.ts';
import { nodesOfKind, programSet } from '../../src/graph/program.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { fuseProgram } from '../../src/graph/updates.ts';
import { findModel } from '../../src/models/registry.ts';
import { stepProgram } from '../../src/train/programs/programs.ts';
import { NARROW, specFor } from '../support/families.ts';

const stepOf = (model, batch) => stepProgram(specFor(model, { precision: 'mixed', optimizer: 'adamw' }), batch);
const VIT = findModel('vit_small_patch16_224');

test("nearly all that a ViT's forward pass keeps for the backward one is in 16 bits", () => {
  const program = expandComposites(stepOf(VIT, 8), TENSORFLOW_SUPPLIES);
  const storage = new Storage(program, 'mixed', 'bfloat16');
  const turn = program.nodes.findLastIndex(({ origin }) => origin === 'loss');
  const readLater = new Set(program.nodes.slice(turn).flatMap(({ inputs }) => inputs));
  const kept = program.nodes
    .slice(0, turn)
    .flatMap(({ kind, outputs }) => (kind === 'state' ? [] : outputs.filter((value) => readLater.has(value))));
  const count = (values) => values.reduce((sum, { shape }) => sum + sizeOf(shape), 0);
  expect(count(kept.filter((value) => storage.typeOf(value) === 'bfloat16')) / count(kept)).toBeGreaterThan(0.98);
});

test.each(['resnet50', 'mobilenetv3_large_100', 'vit_small_patch16_224', 'convnext_tiny'])(
  "the CPU's kernels give all of %s's maps in 16 bits, and nothing is cast between them",
  (name) => {
    const native = { operation: 'Kernels', pairsFactors: false };
    const program = stepOf(findModel(name), 8);
    const { nodes } = lowerProgramSet(programSet({ step: program }, 'mixed'), CPU, { native });
    const { type: half } = attribute.type('bfloat16');
    const given = nodes.filter(({ op }) => op === 'Kernels').flatMap(({ attr }) => attr.Tout.list.type);
    const activations = activationsIn(fuseProgram(program, NATIVE_ABILITIES).steps);
    const reshapes = nodes.filter(({ op, attr }) => op === 'Reshape' && attr.T.type === half);
    expect(given.filter((type) => type === half).length + reshapes.length).toBe(activations.size);
    expect(nodes.filter(({ op, attr }) => op === 'Cast' && [attr.SrcT.type, attr.DstT.type].includes(half))).toEqual(
      [],
    );
  },
);

test("on a GPU, all its products are in 16 bits but for the head's", () => {
  const { nodes } = lowerProgramSet(programSet({ step: stepOf(VIT, 8) }, 'mixed'), '/device:GPU:0', {
    half: 'bfloat16',
  });
  const products = nodes.filter(({ op }) => op.includes('MatMul'));
  const wide = products.filter(({ attr }) => attr.T.type !== attribute.type('bfloat16').type);
  expect(products).toHaveLength(3 * (12 * 6 + 1));
  expect(wide.map(({ name }) => name.split('/')[1])).toEqual(['head', 'head', 'head']);
});

// With one sample, or a last map of one place, some sums are over a single element.
test.each(Object.values(NARROW))("$name's loss and update never touch a 16-bit value", (model) => {
  const program = expandComposites(stepOf(model, /vit|dinov2|convnext/.test(model.name) ? 1 : 2), TENSORFLOW_SUPPLIES);
  const activations = activationsIn(program.nodes);
  const parameters = new Set(nodesOfKind(program, 'state').map(({ name }) => name));
  const exact = program.nodes.filter(
    ({ origin }) => origin === 'loss' || (parameters.has(origin) && origin !== 'pos_embed'),
  );
  const values = [...exact.flatMap(({ inputs }) => inputs), ...Object.values(program.writes)];
  expect(values.filter((value) => activations.has(value))).toEqual([]);
  expect(activations.size).toBeGreaterThan(0);
});
