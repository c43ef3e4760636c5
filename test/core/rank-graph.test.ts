// The graph of a rank that sums with others: what runs before what, and on GPUs, which nothing here can run, where.

import { describe, expect, test } from 'vitest';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { bindingFolder, installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { loadSums } from '../../node/host/backends/tensorflow/sums.ts';
import { CPU } from '../../src/backends/tensorflow/graph-def.ts';
import { lowerProgramSet } from '../../src/backends/tensorflow/lower.ts';
import { SUM_OPERATIONS } from '../../src/backends/tensorflow/sums.ts';
import { nodesOfKind, programSet } from '../../src/graph/program.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { gradientsProgram, stepProgram } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { checkKernels } from '../support/gpu-kernels.ts';
import { importGraph, walkerOf } from '../support/graphs.ts';
import { describeWith } from '../support/needs.ts';

const CARDS = ['/device:GPU:0', '/device:GPU:1'];
const RESNET18 = { ...trainingSpec({ ...DEFAULTS, size: [32, 32], optimizer: 'sgd' }, 10), linkedRanks: 2 };

function lower(devices, options) {
  const spec = { ...RESNET18, replicas: devices.length };
  const set = programSet({ gradients: gradientsProgram(spec, 4), step: stepProgram(spec, 4, true) });
  const { nodes, programs } = lowerProgramSet(set, devices, options);
  const { reachedFrom } = walkerOf(nodes);
  const [starts, waits] = Object.values(SUM_OPERATIONS).map((op) => nodes.filter((node) => node.op === op));
  return { nodes, programs, reachedFrom, starts, waits, sums: nodesOfKind(set.programs.step, 'sumReplicas') };
}

test('buckets shrink towards the end of the backward pass, and only gradients may be rounded', () => {
  const sums = nodesOfKind(stepProgram(RESNET18, 4), 'sumReplicas');
  const mebibytes = sums.map(({ inputs }) => inputs.reduce((sum, { shape }) => sum + sizeOf(shape), 0) / 2 ** 18);
  expect(sums.map(({ mayRound }) => mayRound)).toEqual([false, ...sums.slice(1).map(() => true)]);
  expect(Math.max(...mebibytes)).toBeLessThanOrEqual(16);
  expect(mebibytes.at(-2)).toBeLessThanOrEqual(4);
  expect(mebibytes.at(-1)).toBeLessThanOrEqual(1);
});

describe.each([
  ["the CPU with Tandem's kernels", [CPU], 'MPI', { native: { operation: 'Kernel' } }],
  ["the CPU with TensorFlow's", [CPU], 'MPI', {}],
  ['the CPU with XLA', [CPU], 'MPI', { xla: true }],
  ['a GPU with XLA', CARDS.slice(0, 1), 'NCCL', { xla: true }],
  ['two GPUs', CARDS, 'NCCL', {}],
  ['two GPUs with XLA', CARDS, 'MPI', { xla: true }],
])('resnet18 on %s, %j, over %s', (_, devices, route, options) => {
  const { nodes, programs, reachedFrom, starts, waits, sums } = lower(devices, {
    ...options,
    ranks: { route, isHalf: true },
  });
  const places = route === 'NCCL' ? devices : [CPU];
  const startsOn = (device) => starts.filter((node) => node.device === device);

  test("the last part makes every sum, in the program's order, and no other part or rehearsal makes any", () => {
    const inStep = new Set(reachedFrom(programs.step.done));
    expect([...starts, ...waits].filter((node) => !inStep.has(node))).toEqual([]);
    expect([starts.length, waits.length]).toEqual([places.length * sums.length, sums.length]);
    for (const chain of [...places.map(startsOn), waits]) {
      const earlier = chain.map(({ name }) => reachedFrom(name).filter((node) => chain.includes(node)).length);
      expect(earlier).toEqual(chain.map((_, index) => index + 1));
    }
    const others = reachedFrom(programs.gradients.done, ...[programs.step.rehearsed].filter(Boolean));
    expect(others.filter(({ op }) => /Sum$|Nccl/.test(op) && op !== 'Sum')).toEqual([]);
  });

  test('no wait begins before every sum has started, and no variable is written before its wait', () => {
    const before = reachedFrom(waits[0].name);
    expect(starts.filter((node) => !before.includes(node))).toEqual([]);
    expect(before.filter(({ op }) => /^Assign|^Inplace/.test(op))).toEqual([]);
    const readers = nodes.filter(({ input }) => starts.some(({ name }) => input.includes(name)));
    expect(readers).toHaveLength(starts.length);
    for (const { input } of readers) expect(waits.map(({ name }) => `^${name}`)).toContain(input[1]);
  });

  test('half of the gradients are on their way before half of the backward pass is done', () => {
    const own = startsOn(places[0]);
    const work = own.map(({ name }) => reachedFrom(name).filter(({ op }) => /^Conv2D|^Kernel/.test(op)).length);
    const early = own.filter((_, index) => work[index] - work[0] < (work.at(-1) - work[0]) / 2);
    const numbers = (among) => among.reduce((sum, { attr }) => sum + attr.count.i, 0);
    expect(numbers(early)).toBeGreaterThan(numbers(own) / 2);
  });

  if (devices[0] === CPU) return;

  test("TensorFlow's own sums join the cards only for MPI, and what packs a bucket has a kernel there", () => {
    const within = reachedFrom(programs.step.done).filter(({ op }) => op === 'NcclAllReduce');
    expect(within).toHaveLength(route === 'MPI' ? devices.length * sums.length : 0);
    const packing = nodes.filter(({ op }) => ['Reshape', 'ConcatV2', 'Identity', 'Cast', 'Slice'].includes(op));
    expect(checkKernels(packing).faults).toEqual([]);
  });

  describeWith(['tensorflow'], "TensorFlow's importer", () => {
    test('takes the graph', () => {
      const runtime = installedRuntime();
      loadBinding(runtime);
      loadSums(bindingFolder(runtime));
      expect(importGraph(nodes)).toBe('');
    });
  });
});
