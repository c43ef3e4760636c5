// XLA on the CPU, which gets the operations that a GPU would. Its own dumps show what it compiled.

import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { configureXla } from '../../node/host/backends/tensorflow/xla.ts';
import { checkAttention } from '../../src/backends/attention-check.ts';
import { attribute, CPU, GraphWriter } from '../../src/backends/tensorflow/graph-def.ts';
import { lowerProgramSet } from '../../src/backends/tensorflow/lower.ts';
import { relu } from '../../src/graph/expression.ts';
import { programSet } from '../../src/graph/program.ts';
import { classifier } from '../../src/models/heads.ts';
import { convNorm, maxPool } from '../../src/models/layers.ts';
import { findModel } from '../../src/models/registry.ts';
import { stepProgram } from '../../src/train/programs/programs.ts';
import { onCpu } from '../support/backends.ts';
import { calmWeights, expectSameGradients, lossesOf, specFor, trainSteps } from '../support/families.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose } from '../support/oracle.ts';

const dumps = mkdtempSync(join(tmpdir(), 'tandem-xla-'));
process.env.XLA_FLAGS = `--xla_dump_to="${dumps}" --xla_dump_hlo_as_text`;
beforeEach(() => {
  for (const name of readdirSync(dumps)) rmSync(join(dumps, name), { recursive: true });
});
afterAll(() => rmSync(dumps, { recursive: true }));

/** The HLO of each cluster that this test has compiled to machine code. */
function compiledClusters() {
  const names = readdirSync(dumps);
  return names
    .filter((name) => name.endsWith('before_optimizations.txt'))
    .filter((name) => names.includes(name.replace('before_optimizations', 'cpu_after_optimizations')))
    .map((name) => readFileSync(join(dumps, name), 'utf8'));
}

function architecture(x, head) {
  const first = convNorm(x, ['conv', 'bn'], { channels: 4, kernel: 3 }, relu);
  return classifier(maxPool(first, 'pool', { kernel: 3, stride: 2 }), 'fc', head);
}

const STEPS = { batch: 4, rates: [0.1, 0.1, 0.1, 0.1, 0.1] };

async function train(options, settings, device) {
  const spec = { ...specFor({ name: 'tiny', size: 8, architecture }), ...settings };
  return trainSteps(await onCpu(options, device), spec, calmWeights(spec.network), STEPS);
}

describeWith(['tensorflow'], 'XLA', () => {
  // In 16 bits, each of some eight maps and filters is rounded by up to 2⁻⁸ or 2⁻¹¹.
  test.each([
    ['fp32', 'bfloat16', 'f32', 1e-5],
    ['mixed', 'bfloat16', 'bf16', 8 * 2 ** -8],
    ['mixed', 'float16', 'f16', 8 * 2 ** -11],
  ])(
    'compiles a step in %s and %s as one cluster, once, and follows the fp32 loss',
    async (precision, half, type, relative) => {
      const expected = lossesOf(await train({}, {}));
      expect(compiledClusters(), 'by default on the CPU').toEqual([]);
      expect(expected.at(-1)).toBeLessThan(0.8 * expected[0]);

      expectClose(lossesOf(await train({ xla: true, half }, { precision })), expected, { relative }, 'losses');
      const clusters = compiledClusters();
      expect(clusters).toHaveLength(1);
      const typesOf = (operation) =>
        [...clusters[0].matchAll(new RegExp(`= (\\w+)\\[\\S* ${operation}\\(`, 'g'))].map((match) => match[1]);
      expect(typesOf('convolution')).toEqual([type, type]);
      expect(new Set([...typesOf('reduce'), ...typesOf('dot')])).toEqual(
        new Set(precision === 'mixed' ? ['f32', 'pred'] : ['f32']),
      );
    },
  );

  test('says what it cannot compile, rather than going on without', async () => {
    // TensorFlow's own pool takes explicit padding, and XLA's does not.
    const { float } = GraphWriter.prototype;
    const ones = attribute.integers([1, 1, 1, 1]);
    const explicit = { padding: attribute.text('EXPLICIT'), explicit_paddings: attribute.integers(Array(8).fill(0)) };
    const spy = vi.spyOn(GraphWriter.prototype, 'float').mockImplementation(function (op, input, attributes) {
      if (op !== 'Conv2D') return float.call(this, op, input, attributes);
      return float.call(this, 'MaxPool', [float.call(this, op, input, attributes)], {
        ksize: ones,
        strides: ones,
        ...explicit,
      });
    });
    onTestFinished(() => spy.mockRestore());
    await expect(train({ xla: true }, {})).rejects.toThrow(
      'XLA cannot compile this model: XLA does not support pooling ops with explicit padding. Use { xla: false }.',
    );
  });
});

describeWith(['tensorflow'], "the check of cuDNN's attention", () => {
  test('passes the expansion in bf16, and finds gradients that have changed places', async () => {
    const backend = await onCpu({});
    await expect(checkAttention(backend)).resolves.toBeUndefined();
    const compile = ({ programs: { check }, ...set }) => {
      const swapped = set.precision === 'mixed' && { "keys' gradient": check.outputs["queries' gradient"] };
      return backend.compile({ ...set, programs: { check: { ...check, outputs: { ...check.outputs, ...swapped } } } });
    };
    await expect(checkAttention({ compile })).rejects.toThrow(/its keys' gradient is off by 1\d\d%/);
  });

  test('on a device without it, warns once and trains with the expansion', async () => {
    const warn = vi.spyOn(terminal, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    const model = findModel('vit_tiny_patch16_224@depth=1,embed_dim=16,num_heads=2');
    const spec = specFor(model, { size: [32, 32], precision: 'mixed' });
    const lossesOn = async (options) =>
      lossesOf(await trainSteps(await onCpu(options), spec, calmWeights(spec.network), STEPS));
    expectClose(await lossesOn({ xla: true, fusesAttention: true }), await lossesOn({}), { relative: 4e-2 }, 'losses');
    expect(warn.mock.calls).toEqual([
      [expect.stringMatching(/^Going on without cuDNN's fused attention.*fmhaSoftmax/)],
    ]);
  });
});

describeWith(['tensorflow'], 'XLA with replicas', () => {
  test('follows the same replicas without it', async () => {
    const onTwo = (options) => train(options, { replicas: 2 }, ['cpu', 'cpu']);
    const [expected, actual] = [await onTwo({}), await onTwo({ xla: true })];
    expectClose(lossesOf(actual), lossesOf(expected), { relative: 1e-5 }, 'losses');
    expectSameGradients(actual.gradients, expected.gradients, 1e-3);
    // The statistics' sum parts the convolution from its gradient.
    const counts = compiledClusters().map((text) => text.split(' convolution(').length - 1);
    expect(new Set(counts)).toEqual(new Set([0, 1]));
  });
});

test('no variable is read or assigned outside the cluster', () => {
  const spec = specFor(findModel('resnet18'), { optimizer: 'adamw' });
  const { nodes } = lowerProgramSet(programSet({ step: stepProgram(spec, 4) }), CPU, { xla: true });
  const ofState = nodes.filter(({ name, op }) => name.startsWith('step/') && op.endsWith('VariableOp'));
  expect(ofState.map(({ attr }) => attr._XlaCompile.b)).toEqual(Array(2 * (3 * 62 + 40)).fill(true));
});

test.each(['resnet18', 'efficientnet_b0', 'convnext_atto'])('in %s, no map is widened for a later cluster', (model) => {
  const spec = { ...specFor(findModel(model), { precision: 'mixed' }), replicas: 2 };
  const { nodes } = lowerProgramSet(programSet({ step: stepProgram(spec, 4) }, 'mixed'), ['GPU:0', 'GPU:1'], {
    xla: true,
  });
  const isWidening = ({ op, attr }) => op === 'Cast' && attr.SrcT.type === attribute.type('bfloat16').type;
  const ofMaps = nodes.filter((node) => isWidening(node) && /bn\d?\/|norm\//.test(node.name));
  const clusters = new Map(ofMaps.map(({ name, attr }) => [name, attr._XlaScope.s]));
  const crosses = ({ input, attr }) =>
    input.some((name) => clusters.has(name) && clusters.get(name) !== attr._XlaScope?.s);
  expect(clusters.size).toBeGreaterThan(50);
  expect(nodes.filter(crosses).map(({ name }) => name)).toEqual([]);
});

test("each of the replicas' sums can start before the clusters that follow it", () => {
  const spec = { ...specFor(findModel('resnet18')), replicas: 2 };
  const { nodes } = lowerProgramSet(programSet({ step: stepProgram(spec, 4) }), ['GPU:0', 'GPU:1'], { xla: true });
  const latest = new Map();
  const latestBefore = ({ input }) =>
    Math.max(-1, ...input.map((name) => latest.get(name.replace(/^\^|:\d+$/g, '')) ?? -1));
  const sums = [];
  for (const node of nodes.filter(({ device }) => device === 'GPU:0')) {
    const before = latestBefore(node);
    const cluster = Number(node.attr._XlaScope?.s ?? before);
    expect(cluster, node.name).toBeGreaterThanOrEqual(before);
    latest.set(node.name, cluster);
    if (node.op === 'NcclAllReduce') sums.push(before);
  }
  expect(sums.length).toBeGreaterThan(2);
  expect(sums).toEqual([...sums.keys()]);
});

test("XLA is given the CUDA compiler that setup installed, and the user's own flags stand", () => {
  const runtime = { libraries: [join(dumps, 'a cache', 'tensorflow', 'libtensorflow_cc.so.2')] };
  const configured = (given) => {
    const env = { ...given, TANDEM_XLA_CACHE: '0' };
    configureXla(runtime, env);
    return { ...env, TANDEM_XLA_CACHE: undefined };
  };
  const strict = '--tf_xla_enable_lazy_compilation=false';
  expect(configured({})).toEqual({ TF_XLA_FLAGS: strict });

  const compiler = join(dumps, 'a cache', 'nvidia', 'cuda_nvcc');
  mkdirSync(compiler, { recursive: true });
  expect(configured(configured({ XLA_FLAGS: '--other' }))).toEqual({
    TF_XLA_FLAGS: strict,
    XLA_FLAGS: `--xla_gpu_cuda_data_dir="${compiler}" --other`,
  });
  for (const XLA_FLAGS of ['--xla_gpu_cuda_data_dir=/opt/cuda', '/etc/flags.txt'])
    expect(configured({ XLA_FLAGS }).XLA_FLAGS).toBe(XLA_FLAGS);
});

test("a process takes an XLA folder of its own in place of its parent's, but leaves the user's", () => {
  const foldersAfter = (given) => {
    const env = { TF_XLA_FLAGS: `--tf_xla_persistent_cache_directory="${given}"` };
    configureXla({ libraries: ['nowhere'] }, env);
    return env.TF_XLA_FLAGS.match(/(?<=directory=")[^"]+/g);
  };
  expect(foldersAfter('/tmp/tandem-xla-parent')).toEqual([expect.stringMatching(/tandem-xla-[-\da-f]{36}$/)]);
  expect(foldersAfter('/scratch/mine')).toEqual(['/scratch/mine']);
});
