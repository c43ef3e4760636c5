import { expect, test } from 'vitest';
import { loadBinding } from '../../node/host/backends/tensorflow/binding.ts';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { runRealKernels } from '../../src/backends/self-check.ts';
import { lowerProgramSet } from '../../src/backends/tensorflow/lower.ts';
import { describeWith } from '../support/needs.ts';

describeWith(['tensorflow'], 'the TensorFlow runtime', () => {
  test('leaves no tensor handle behind', async () => {
    await runRealKernels(await openTensorFlow(installedRuntime(), 'cpu'));
    expect(loadBinding(installedRuntime()).getNumOfTensors()).toBe(0);
  });
});

test('the self-check notices a device that gives zeros', async () => {
  const compile = async () => ({ run: async () => ({ product: new Float32Array(16) }), dispose() {} });
  await expect(runRealKernels({ compile })).rejects.toThrow('a test kernel gave 0 instead of 5184');
});

test('the self-check runs element-wise kernels, which on CUDA can fail alone', async () => {
  const operations = [];
  const compile = async (set) => {
    operations.push(...lowerProgramSet(set, '/device:GPU:0').nodes.map(({ op }) => op));
    return { run: async () => ({ product: [5184] }), dispose() {} };
  };
  await runRealKernels({ compile });
  expect(operations).toEqual(expect.arrayContaining(['Conv2D', 'Mul', 'Relu']));
});
