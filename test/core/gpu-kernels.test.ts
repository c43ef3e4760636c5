// The graphs that a CUDA card would get, against the kernels that the pinned TensorFlow registers for one.

import { expect, test } from 'vitest';
import { TENSORFLOW_VERSION } from '../../node/host/backends/tensorflow/wheels.ts';
import { TENSORFLOW_SUPPLIES } from '../../src/backends/tensorflow/elementwise.ts';
import { attribute, GraphWriter } from '../../src/backends/tensorflow/graph-def.ts';
import { lowerProgramSet } from '../../src/backends/tensorflow/lower.ts';
import { lowerOperation } from '../../src/backends/tensorflow/operations.ts';
import { Storage } from '../../src/backends/tensorflow/storage.ts';
import { expandComposites } from '../../src/graph/expand.ts';
import { isCall } from '../../src/graph/expression.ts';
import { nodesOfKind, programSet } from '../../src/graph/program.ts';
import { sameShape } from '../../src/graph/shape.ts';
import { findModel, MODELS } from '../../src/models/registry.ts';
import { basic, resnet } from '../../src/models/resnet.ts';
import { DEFAULTS, settingsSchema } from '../../src/settings/settings.ts';
import {
  applyProgram,
  evaluateHeadProgram,
  evaluateProgram,
  gradientsProgram,
  stepProgram,
} from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { NARROW } from '../support/families.ts';
import { checkKernels, REGISTRY } from '../support/gpu-kernels.ts';
import { IS_THOROUGH } from '../support/needs.ts';

const GPUS = ['/device:GPU:0', '/device:GPU:1'];
const BATCH = 4;
const TYPES = [
  ['fp32', 'bfloat16'],
  ['mixed', 'bfloat16'],
  ['mixed', 'float16'],
];
const WAYS = TYPES.flatMap(([precision, half]) => [false, true].map((xla) => ({ precision, half, xla })));

const PROGRAMS = {
  step: stepProgram,
  gradients: gradientsProgram,
  apply: applyProgram,
  evaluate: evaluateProgram,
};

const SHARED_PROGRAMS = { ...PROGRAMS, apply: (spec, batch) => stepProgram(spec, batch, true) };

function specOf(model, settings) {
  return trainingSpec({ ...DEFAULTS, size: [model.size, model.size], dropout: 0.2, ...settings }, 10, model);
}

/** Checks the whole graph, with its feeds and state, and gives its kinds of node. */
function expectKernels(spec, makers = spec.replicas ? SHARED_PROGRAMS : PROGRAMS, ways = WAYS) {
  const sets = {};
  return ways.flatMap(({ precision, ...options }) => {
    const programs = () => Object.entries(makers).map(([name, make]) => [name, make({ ...spec, precision }, BATCH)]);
    sets[precision] ??= programSet(Object.fromEntries(programs()), precision);
    const { faults, kinds } = checkKernels(
      lowerProgramSet(sets[precision], GPUS.slice(0, spec.replicas ?? 1), options).nodes,
    );
    expect(faults, JSON.stringify({ precision, ...options })).toEqual([]);
    return kinds;
  });
}

test('the stored registry is that of the TensorFlow that setup installs', () => {
  expect(REGISTRY.version, 'run test/oracle/gpu_kernels.py again').toBe(TENSORFLOW_VERSION);
});

test('the check finds each kind of fault', () => {
  const graph = new GraphWriter(GPUS[0], { xla: true, half: 'bfloat16' });
  const typed = (op, type, more) => graph.node(op, [], { T: attribute.type(type), ...more });
  typed('NcclAllReduce', 'bfloat16');
  typed('AddV2', 'int32');
  typed('Mul', 'float32');
  typed('Sum', 'uint8');
  typed('GatherV2', 'float32', { Tparams: attribute.type('float32'), Tindices: attribute.type('uint32') });
  typed('Invented', 'float32');
  graph.operation('float32', 0, () => [
    graph.float('DeepCopy', []),
    graph.float('MaxPool', [], { padding: attribute.text('EXPLICIT') }),
  ]);
  expect(checkKernels(graph.nodes).faults.map((fault) => fault.replace(/ .*:/, ':'))).toEqual([
    'NcclAllReduce: no GPU kernel',
    'AddV2: runs on the host',
    'Mul: a generated kernel outside XLA',
    'Sum: no GPU kernel',
    'GatherV2: no GPU kernel',
    'Invented: no kernel for any type',
    'DeepCopy: no XLA kernel',
    'MaxPool: explicit padding',
  ]);
});

const WINDOWED = /^conv|Pool/;

/** All that a node's lowering depends on. Only the padding and grouping of windows go by sizes. */
function signatureOf({ inputs, outputs, origin, values, salt, start, ...operation }, storage) {
  const describe = ({ shape, type }) => (WINDOWED.test(operation.kind) ? shape : shape.length) + type;
  const stored = (value) => describe(value) + storage.typeOf(value);
  const stretched = (value) => stored(value) + sameShape(value.shape, outputs[0].shape);
  const spell = (part) =>
    typeof part === 'number' ? '#' : isCall(part) ? `${part.operator}(${part.operands.map(spell)})` : stretched(part);
  const what = operation.kind === 'map' ? spell(operation.expression) : JSON.stringify(operation);
  return `${what} ${inputs.map(stored)} ${outputs.map(stored)}`;
}

const checked = new Set();

/** Lowers only the operations that are unlike any before. A mixed program has all those of an fp32 one. */
function expectKernelsForOperations(given) {
  const program = expandComposites(given, TENSORFLOW_SUPPLIES);
  const narrowed = new Storage(program, 'mixed', 'float16');
  const novel = program.nodes.filter((node) => {
    if (node.kind === 'input' || node.kind === 'state') return false;
    const count = checked.size;
    return checked.add(signatureOf(node, narrowed)).size > count;
  });
  for (const { precision, ...options } of novel.length > 0 ? WAYS : []) {
    const graph = new GraphWriter(GPUS[0], options);
    const storage = new Storage(program, precision, options.half);
    for (const node of novel) lowerOperation(graph, node, () => 'operand', storage, 0);
    expect(checkKernels(graph.nodes).faults, JSON.stringify({ precision, ...options })).toEqual([]);
  }
}

test.each(MODELS.map((model) => [model.name, model]))('%s has a GPU kernel for everything', (_, model) => {
  const spec = specOf(model, { precision: 'mixed', optimizer: 'sgd' });
  const step = stepProgram(spec, BATCH);
  for (const program of [step, evaluateProgram(spec, BATCH)]) expectKernelsForOperations(program);
  if (IS_THOROUGH) expectKernels(specOf(model));

  // In 16 bits, cuDNN takes only these depthwise filters. TensorFlow's own kernel would sum their gradients in 16 bits.
  for (const { window, inputs } of nodesOfKind(step, 'conv')) {
    const [rows, columns, perGroup, outputs] = inputs[1].shape;
    if (window.groups === 1 || perGroup > 1) continue;
    expect([columns, outputs, [1, 3, 5, 7].includes(rows)]).toEqual([rows, window.groups, true]);
  }
});

const small = NARROW['vgg with batch norm'];

test.each(settingsSchema.shape.optimizer.out.options)('so has each form of %s', (optimizer) => {
  for (const form of [{}, { nesterov: true }, { nesterov: true, rateInVelocity: true }, { momentum: 0 }])
    expectKernels(specOf(small, { optimizer, ...form }), { step: stepProgram, apply: applyProgram });
});

test('so have a mean image, frozen layers and cached features', () => {
  const withMean = specOf(small, { meanImage: 'mean.npy', resize: [20, 20], size: [15, 15] });
  expect(expectKernels(withMean).join()).toContain('GatherV2');
  expectKernels(specOf(small, { freeze: 'features.1' }));
  const cached = specOf(NARROW['mobilenet v1'], { freeze: 'global_pool', cacheFeatures: true });
  expectKernels(cached, { ...PROGRAMS, evaluateHead: evaluateHeadProgram });
});

test.each(['cross-entropy', 'binary'])('so have the methods of modern recipes, with %s', (loss) => {
  const objective = { loss, labelSmoothing: 0.1, targetThreshold: 0.2, lossWeights: Array(10).fill(2), mixup: 1 };
  const others = { dropPath: 0.1, clipNorm: 1, layerDecay: 0.8, ema: 0.99, flipAverage: true, size: [15, 15] };
  const model = { architecture: resnet({ block: basic, depths: [2], widths: [4] }), size: 15 };
  expectKernels({ ...specOf(model, { ...objective, ...others }), replicas: 2 });
});

test.each(['vit', 'convnext v2', 'efficientnet'])('so has the whole graph of a narrow %s on two GPUs', (name) => {
  expectKernels({ ...specOf(NARROW[name], { dropPath: 0.1, layerDecay: 0.8, evalSize: [12, 16] }), replicas: 2 });
});

test.each([
  [16, ['mixed bfloat16 true']],
  [12, []],
])('attention in two heads of %i channels is left to cuDNN only where that has a kernel', (channels, expected) => {
  const spec = specOf(findModel(`vit_tiny_patch16_224@depth=1,embed_dim=${channels},num_heads=2`), { size: [32, 32] });
  const fused = WAYS.filter((way) =>
    expectKernels(spec, PROGRAMS, [{ ...way, fusesAttention: true }])
      .join()
      .includes('XlaCallModule'),
  );
  expect(fused.map((way) => Object.values(way).join(' '))).toEqual(expected);
});

test('so has the graph for several GPUs, with NCCL and staged images', () => {
  // A replica's images do not fill their last word.
  const kinds = expectKernels({ ...specOf(small, { size: [15, 15] }), replicas: 2 });
  const [float32, uint8] = ['float32', 'uint8'].map((name) => attribute.type(name).type);
  expect(kinds).toEqual(
    expect.arrayContaining([
      `NcclAllReduce T=${float32}`,
      `AssignVariableOp dtype=${uint8}`,
      `StridedSlice T=${uint8} Index=3`,
    ]),
  );
});
