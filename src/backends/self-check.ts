import { ProgramBuilder } from '../graph/builder.ts';
import { multiply, relu } from '../graph/expression.ts';
import { programSet } from '../graph/program.ts';
import type { Backend } from './backend.ts';

/**
 * Runs a convolution, a multiplication, a ReLU and a matrix product whose answer is known. A device can load and still not
 * compute, and on CUDA the element-wise kernels can fail where cuDNN's and cuBLAS's do not.
 */
export async function runRealKernels(backend: Backend): Promise<void> {
  const builder = new ProgramBuilder();
  const x = builder.input('x', [1, 4, 4, 8]);
  const filter = builder.input('filter', [3, 3, 8, 8]);
  const y = builder.conv(x, filter, { kernel: [3, 3], stride: [1, 1], padding: [0, 0, 0, 0], groups: 1 });
  const signs = builder.input('signs', [8]);
  const rows = builder.reshape(builder.map(relu(multiply(y, signs))), [4, 8]);
  const own = builder.matmul(rows, rows, false, true);
  // The sum needs every card, and lets NCCL take its memory before a model does.
  const { replicas = 1 } = backend;
  const check = builder.finish({ product: replicas > 1 ? builder.sumReplicas([own])[0]! : own });

  const compiled = await backend.compile(programSet({ check }));
  try {
    const inputs = {
      x: new Float32Array(128).fill(1),
      filter: new Float32Array(576).fill(0.5),
      signs: Float32Array.of(1, -1, 1, -1, 1, -1, 1, -1),
    };
    const { product } = await compiled.run('check', inputs);
    const expected = replicas * 4 * (3 * 3 * 8 * 0.5) ** 2;
    const wrong = product!.find((value) => !(Math.abs(value / expected - 1) < 1e-3));
    if (wrong !== undefined) throw new Error(`a test kernel gave ${wrong} instead of ${expected}`);
  } finally {
    compiled.dispose();
  }
}
