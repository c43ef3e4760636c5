import { expect, test } from 'vitest';
import { loadBinding } from '../../node/backends/tensorflow/binding.ts';
import { openTensorFlow } from '../../node/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/backends/tensorflow/runtime.ts';
import { runRealKernels } from '../../src/backends/self-check.ts';
import { describeWith } from '../support/needs.ts';

describeWith(['tensorflow'], 'the TensorFlow runtime', () => {
  test('leaves no tensor handle behind', async () => {
    await runRealKernels(await openTensorFlow(installedRuntime(), 'cpu'));
    expect(loadBinding(installedRuntime()).getNumOfTensors()).toBe(0);
  });
});

test('the self-check notices a device that gives zeros', async () => {
  const compile = async () => ({ run: async () => ({ product: new Float32Array(16) }), dispose() {} });
  await expect(runRealKernels({ compile })).rejects.toThrow('a test kernel gave 0 instead of 10368');
});
