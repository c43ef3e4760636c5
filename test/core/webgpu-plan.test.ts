// What can be known of the WebGPU back end without a device.

import { expect, test } from 'vitest';
import { totalBytes } from '../../src/backends/allocation.ts';
import { inSubmissions } from '../../src/backends/webgpu/commands.ts';
import { planSet } from '../../src/backends/webgpu/plan.ts';
import { programSet } from '../../src/graph/program.ts';
import { MODELS } from '../../src/models/registry.ts';
import { resolveSettings } from '../../src/settings/recipes.ts';
import { evaluateProgram, stepProgram } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { IS_THOROUGH } from '../support/needs.ts';

/** The least that WebGPU lets an adapter offer. */
const LEAST = {
  isSoftware: false,
  subgroupSize: 1,
  limits: {
    maxBufferSize: 2 ** 28,
    maxStorageBufferBindingSize: 2 ** 27,
    maxStorageBuffersPerShaderStage: 8,
    maxComputeWorkgroupStorageSize: 16384,
    maxComputeWorkgroupsPerDimension: 65535,
  },
};

function planOf(chosen, classes = 1000) {
  const settings = resolveSettings({ model: 'resnet50', batchSize: 32, ...chosen }, Infinity);
  const spec = trainingSpec(settings, classes);
  const programs = { step: stepProgram(spec, settings.batchSize), evaluate: evaluateProgram(spec, settings.batchSize) };
  return planSet(programSet(programs, settings.precision), LEAST);
}

test.each(['sgd', 'adamw'])('resnet50 at batch 32 and 224 px needs at most 3.5 GiB, with %s', (optimizer) => {
  expect(totalBytes(planOf({ optimizer }).buffers)).toBeLessThanOrEqual(3.5 * 2 ** 30);
});

// Attention's scores stay float32, as temporaries that all blocks share.
test.each([
  ['resnet50', 32, 0.53],
  ['convnext_tiny', 16, 0.53],
  ['vit_small_patch16_224', 32, 0.55],
])("mixed precision nearly halves %s's memory that grows with the batch", (model, batchSize, most) => {
  const growingBytes = (precision) => totalBytes([...planOf({ model, batchSize, precision }).growing]);
  expect(growingBytes('mixed') / growingBytes('fp32')).toBeLessThan(most);
});

test('the optimizer takes a few dispatches, and batch norm no pass of its own for its residual or activation', () => {
  const labels = planOf({ optimizer: 'adamw' }).programs.step.dispatches.map(({ label }) => label);
  expect(labels.filter((label) => label.startsWith('update')).length).toBeLessThanOrEqual(12);
  expect(labels.filter((label) => /^(add|relu|reluGradient|add\+relu\w*) \[32, \d+, /.test(label))).toEqual([
    // Where the first block's two paths meet at the pool.
    'add [32, 56, 56, 64]',
  ]);
});

/** Does as each refusal advises. */
function advisedPlan(chosen) {
  try {
    return planOf(chosen);
  } catch ({ message }) {
    if (/It is a weight.*a smaller "size"/.test(message) && !chosen.size)
      return advisedPlan({ ...chosen, size: [128, 128] });
    expect(message).toMatch(/Use \{ batchSize: \d+ \} or less/);
    return planOf({ ...chosen, batchSize: Number(message.match(/\{ batchSize: (\d+) \}/)[1]) });
  }
}

const ONE_OF_EACH = [
  'resnet18_v2_thumbnail',
  'se_resnext50_paddle',
  'vgg11_bn',
  'alex',
  'nin',
  'densenet121',
  'squeezenet1.0',
  'inceptionv3',
  'googlenet',
  'mobilenetv2_100',
];
const PLANNED = IS_THOROUGH ? MODELS.map(({ name }) => name) : ONE_OF_EACH;

test.each(PLANNED)("%s stays within the least adapter's limits, if need be as its refusal advises", (model) => {
  const plan = advisedPlan({ model, batchSize: 64, optimizer: 'adamw', precision: 'mixed' });
  const dispatches = Object.values(plan.programs).flatMap((program) => program.dispatches);
  expect(Math.max(...plan.buffers.map(({ bytes }) => bytes))).toBeLessThanOrEqual(2 ** 27);
  expect(Math.max(...dispatches.map(({ bindings }) => bindings.length))).toBeLessThanOrEqual(8);
  expect(Math.max(...dispatches.flatMap(({ grid }) => grid))).toBeLessThanOrEqual(65535);
});

test('a weight past the limit is refused, with a smaller size advised only where that shrinks it', () => {
  expect(() => planOf({ model: 'vgg11' })).toThrow(
    /\[7, 7, 512, 4096\] tensor in pre_logits.fc1.weight needs 392 MiB.* a smaller batch would not help.* smaller "size"/,
  );
  expect(() => planOf({ model: 'alexnet' }, 21_841)).toThrow(/in fc8.weight .* another "model" or "backend"\.$/);
});

test('a tensor past the limit is refused with the largest batch that fits', () => {
  const model = 'mobilenetv2_100';
  expect(() => planOf({ model })).toThrow(
    /\[32, 112, 112, 96\] tensor in blocks.1.0.\w+ needs 147 MiB.* 128 MiB\. Use \{ batchSize: 27 \} or less/,
  );
  expect(() => planOf({ model, batchSize: 28 })).toThrow('{ batchSize: 27 } or less');
  expect(() => planOf({ model, batchSize: 27 })).not.toThrow();
  expect(() => planOf({ model, batchSize: 2, size: [2048, 2048] })).toThrow('a smaller "size"');
});

test('a step is sent in submissions of at most 20 GFLOP', () => {
  const { dispatches } = planOf({}).programs.step;
  const submitted = inSubmissions(dispatches.map((dispatch) => ({ dispatch }))).map((commands) =>
    commands.map(({ dispatch }) => dispatch.flops),
  );
  expect(submitted.flat()).toEqual(dispatches.map(({ flops }) => flops));
  expect(Math.max(...submitted.map((each) => each.reduce((sum, flops) => sum + flops)))).toBeLessThanOrEqual(20e9);
});
