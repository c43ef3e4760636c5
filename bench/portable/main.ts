// What the portable benchmark's `run` starts.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { askDriver } from '../../node/host/backends/tensorflow/cuda.ts';
import { PACKAGE_ROOT } from '../../node/host/system/package.ts';
import type { Precision } from '../../src/graph/program.ts';
import type { Target } from '../comparison.ts';
import { ON_GPU } from '../contest.ts';
import { notRun, type Part } from '../part.ts';
import { againstPyTorch, GPU_MODELS, WEBGPU_BESIDE_CUDA } from '../parts/gpu.ts';
import { WEBGPU } from '../parts/steps.ts';
import { missingModules } from '../processes.ts';
import type { Contender } from '../rounds.ts';
import { benchCommand, type RunnerOptions } from '../runner.ts';
import type { Step } from '../steppers.ts';
import { xlaStepper } from '../xla/stepper.ts';
import { CONTRACT } from './contract.ts';
import { lossesFile, SMOKE_SHAPE, stepFile, XLA_SHAPES } from './steps.ts';

function xla(precision: Precision, inWords: string, target?: Target): Part {
  return {
    title: `The CUDA step's HLO in JAX's client, against PyTorch, both in ${inWords}`,
    async run(options) {
      const driver = askDriver();
      const reason = (await missingModules('jax')) ?? ('failure' in driver && !options.smoke && driver.failure);
      if (reason) return notRun(reason);
      const peerStep = (step: Step): Step => ({ ...step, arithmetic: precision === 'mixed' ? 'mixed' : 'tf32' });
      const ours = (step: Step): Contender[] => {
        const packed = { ...step, precision };
        return [xlaStepper(peerStep(step), packed, join(PACKAGE_ROOT, stepFile(packed)))];
      };
      return againstPyTorch({ shape: XLA_SHAPES[precision], precision: inWords, ours, peerStep, target }, options);
    },
  };
}

const PARTS: Record<string, Part> = {
  contract: CONTRACT,
  webgpu: WEBGPU_BESIDE_CUDA,
  'xla-bf16': xla('mixed', 'bf16', { ratio: 1 }),
  'xla-fp32': xla('fp32', 'fp32 with TF32'),
  // Of the three models, only this one is written in tfjs-layers.
  tfjs: { ...WEBGPU, run: (options) => WEBGPU.run({ ...options, models: ['resnet50'] }) },
};

function complete(given: RunnerOptions): RunnerOptions {
  const unknown = given.models?.find((model) => !GPU_MODELS.includes(model));
  if (unknown) command.error(`${unknown} is not packed. The models are ${GPU_MODELS.join(', ')}.`);
  const { batchSize, size } = SMOKE_SHAPE;
  const smoke = { stepBatch: batchSize, stepPixels: size, rounds: 1, seconds: 0 };
  const losses = JSON.parse(readFileSync(join(PACKAGE_ROOT, lossesFile(given.smoke ? size : ON_GPU.size)), 'utf8'));
  return { ...given, ...(given.smoke && smoke), losses };
}

const command = benchCommand('run', { usual: PARTS, seconds: 1, complete })
  .description("Check Tandem's results on this GPU, and time it. PYTHON names an interpreter with jax, torch and timm.")
  .option('--smoke', 'at tiny shapes, on any adapter and without a GPU')
  .option('--out <file>', 'for the results, written again after each part', 'tandem-bench.json');
await command.parseAsync();
