// Transformers and recent convolutional networks against each peer's fastest form, with the targets.

import { processorFeatures } from '../../node/host/backends/tensorflow/native.ts';
import { probeAdapter } from '../../node/host/backends/webgpu/probe.ts';
import { summarise, totalFlops } from '../../src/models/describe.ts';
import { type Comparison, compare, compareWithFastest, meanOf, type Target } from '../comparison.ts';
import { type Heat, hold, ON_CPU, ON_GPU, ON_SOFTWARE_ADAPTER, TUNED, withTarget } from '../contest.ts';
import { notRun, type Part } from '../part.ts';
import { type Contender, takeTurns } from '../rounds.ts';
import { networkOf, onnxStepper, pytorchStepper, type Step, tandemStepper } from '../steppers.ts';
import { reportOf } from '../tables.ts';

const [VIT, CONVNEXT] = ['vit_small_patch16_224', 'convnext_tiny'];
export const CPU_MODELS: readonly string[] = ['resnet18', 'resnet50', 'mobilenetv2_100', VIT, CONVNEXT];

const TARGETS = {
  eachStep: { ratio: 1, memoryShare: 1 },
  meanStep: { ratio: 1.25 },
  meanWithoutBf16: { ratio: 1.5 },
  mixed: { ratio: 0.95 },
  forward: { ratio: 1.25 },
  onnx: { ratio: 1 },
  besideResNet: { ratio: 0.7 },
} satisfies Record<string, Target>;

function withPyTorch(step: Step): Contender[] {
  return [tandemStepper(step, '--device', 'cpu'), ...TUNED.map((form) => pytorchStepper(step, form))];
}

export const BACKBONES: Part = {
  title: "A step of today's backbones on the CPU, against PyTorch at its best",
  run(options) {
    const rows = (heats: readonly Heat[]): Comparison[] => {
      const each = heats.map(({ model, ours, peers }) => compareWithFastest(model, ours, peers, TARGETS.eachStep));
      return [...each, meanOf('The fastest', each, options.models ? undefined : TARGETS.meanStep)];
    };
    const models = [VIT, CONVNEXT, 'efficientnet_b0', 'mobilenetv3_large_100'];
    return hold({ models, shape: ON_CPU, contenders: withPyTorch, rows }, options);
  },
};

/** Tandem runs in the precision that it chooses. PyTorch runs in both, since some models are faster there in fp32. */
function withPyTorchInBoth(step: Step): Contender[] {
  const inFp32 = TUNED.map((form) => pytorchStepper(step, { ...form, name: `${form.name}, in fp32` }));
  return [...withPyTorch({ ...step, arithmetic: 'mixed' }), ...inFp32];
}

export const FASTEST: Part = {
  title: 'A step on the CPU against PyTorch at its best, each in its faster precision',
  run(options) {
    const hasBf16 = processorFeatures().includes('avx512_bf16');
    const mean = hasBf16 ? TARGETS.meanStep : TARGETS.meanWithoutBf16;
    const rows = (heats: readonly Heat[]): Comparison[] => {
      const each = heats.map(({ model, ours, peers }) => compareWithFastest(model, ours, peers, { ratio: 1 }));
      return [...each, meanOf('The fastest', each, options.models ? undefined : mean)];
    };
    const field = hasBf16 ? { precision: 'bf16', contenders: withPyTorchInBoth } : { contenders: withPyTorch };
    return hold({ models: CPU_MODELS, shape: ON_CPU, ...field, rows }, options);
  },
};

export const MIXED: Part = {
  title: "A step on the CPU in mixed precision, against Tandem's own in fp32",
  run(options) {
    const contenders = (step: Step): Contender[] =>
      (['mixed', 'fp32'] as const).map((arithmetic) => tandemStepper({ ...step, arithmetic }, '--device', 'cpu'));
    const rows = withTarget(TARGETS.mixed);
    return hold({ models: CPU_MODELS, shape: ON_CPU, precision: 'bf16 and fp32', contenders, rows }, options);
  },
};

export const FORWARD: Part = {
  title: 'The forward pass on the CPU, against PyTorch at its best and ONNX Runtime',
  run(options) {
    const contenders = (step: Step): Contender[] => [...withPyTorch({ ...step, forward: true }), onnxStepper(step)];
    const rows = (heats: readonly Heat[]): Comparison[] =>
      heats.flatMap(({ model, ours, peers }) => [
        compareWithFastest(model, ours, peers.slice(0, -1), TARGETS.forward),
        compare(model, ours, peers.at(-1)!, { target: TARGETS.onnx }),
      ]);
    return hold({ models: ['vit_small_patch14_dinov2', CONVNEXT], shape: ON_CPU, contenders, rows }, options);
  },
};

/** A step counts as three forward passes. */
function inGigaflops(step: Step): Contender {
  const contender = tandemStepper(step, '--backend', 'webgpu');
  const perImage = (3 * totalFlops(summarise(networkOf(step)))) / 1e9;
  return {
    ...contender,
    name: step.model,
    async measure(round) {
      const sample = await contender.measure(round);
      return { ...sample, value: sample.value * perImage };
    },
  };
}

export const WEBGPU_BACKBONES: Part = {
  title: "A step on WebGPU, against resnet50's on the same adapter",
  async run({ models = [VIT, CONVNEXT], stepBatch, stepPixels, seconds, rounds }) {
    const adapter = probeAdapter();
    if ('failure' in adapter) return notRun(adapter.failure);
    const usual = adapter.isSoftware ? ON_SOFTWARE_ADAPTER : ON_GPU;
    const [batchSize, size] = [stepBatch ?? usual.batchSize, stepPixels ?? usual.size];
    const contenders = ['resnet50', ...models].map((model) => inGigaflops({ model, batchSize, size, seconds }));
    const [resNet, ...others] = await takeTurns('WebGPU', contenders, rounds);
    const rows = others.map((ours) => compare(ours.name, ours, resNet!, { target: TARGETS.besideResNet }));
    return reportOf(`Batch ${batchSize}, ${size} px, fp32.`, 'GFLOP/s', rows);
  },
};
