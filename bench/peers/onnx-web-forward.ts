// The peer of `tandem bench --forward --backend wasm`: onnxruntime-web on every core, with PyTorch's export of timm's model.
// Its arguments are the step as JSON, and any image that it is to decode and resize for each pass, with sharp.

import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { env, InferenceSession, Tensor } from 'onnxruntime-web';
import sharp from 'sharp';
import { Random } from '../../src/util/random.ts';
import { temporaryFolder } from '../folders.ts';
import { jsonFrom, python } from '../processes.ts';
import type { Step, StepAnswer } from '../steppers.ts';

const step: Step = JSON.parse(process.argv[2]!);
const { size, batchSize } = step;
const file = join(temporaryFolder(), 'model.onnx');
const parameters = await jsonFrom<number>(python('onnx_export.py', { ...step, file }));
env.wasm.numThreads = availableParallelism();
const session = await InferenceSession.create(readFileSync(file), { executionProviders: ['wasm'] });
const input = new Tensor(Float32Array.from(new Random(0).normals(batchSize * 3 * size * size, 1)), [
  batchSize,
  3,
  size,
  size,
]);

async function readImage(image: string): Promise<void> {
  const pixels = await sharp(image).resize(size, size, { kernel: 'cubic' }).raw().toBuffer();
  for (let channel = 0; channel < 3; channel++)
    for (let at = 0; at < size * size; at++)
      input.data[channel * size * size + at] = pixels[3 * at + channel]! / 128 - 1;
}

for await (const line of createInterface(process.stdin)) {
  const start = performance.now();
  for (let done = 0; done < Number(line); done++) {
    if (process.argv[3]) await readImage(process.argv[3]);
    await session.run({ input });
  }
  const answer: StepAnswer = {
    imagesPerSecond: (1000 * Number(line) * batchSize) / (performance.now() - start),
    peakMemoryBytes: 1024 * process.resourceUsage().maxRSS,
    parameters,
    description: `onnxruntime-web ${env.versions.web}, ${env.wasm.numThreads} threads`,
  };
  console.log(JSON.stringify(answer));
}
