// A training step against each peer's, with the targets.

import { askDriver } from '../../node/backends/tensorflow/cuda.ts';
import { probeAdapter } from '../../node/backends/webgpu/probe.ts';
import { type Comparison, compare, compareWithFastest, meanOf, type Target } from '../comparison.ts';
import { type Heat, hold, ON_CPU, ON_GPU, ON_SOFTWARE_ADAPTER, TUNED } from '../contest.ts';
import { notRun, type Part } from '../part.ts';
import type { Contender } from '../rounds.ts';
import { type PyTorchForm, pytorchStepper, type Step, tandemStepper, tfjsStepper } from '../steppers.ts';

const MAIN_MODELS = ['resnet18', 'resnet50', 'mobilenetv2_100'];
const FURTHER_MODELS = ['seresnext50_32x4d', 'densenet121'];

const TARGETS = {
  eachAsInstalled: { ratio: 1, memoryShare: 1 },
  meanAsInstalled: { ratio: 1.25 },
  meanAtItsBest: { ratio: 1 },
  further: { ratio: 0.8 },
  tfjsNode: { ratio: 2.5, memoryShare: 1 / 3 },
  tfjsWebGpu: { ratio: 8 },
  webGpuBesideCuda: { ratio: 0.5 },
} satisfies Record<string, Target>;

const AS_INSTALLED: PyTorchForm = { name: 'As installed' };

function withOnePeer(heats: readonly Heat[], target: Target, models = MAIN_MODELS): Comparison[] {
  return heats.map(({ model, ours, peers }) =>
    compare(model, ours, peers[0]!, { target: models.includes(model) ? target : undefined }),
  );
}

function pytorchRows(heats: readonly Heat[]): Comparison[] {
  const main = heats.filter(({ model }) => MAIN_MODELS.includes(model));
  const further = heats.filter((heat) => !main.includes(heat));
  const asInstalled = withOnePeer(main, TARGETS.eachAsInstalled);
  const atItsBest = main.map(({ model, ours, peers }) => compareWithFastest(model, ours, peers));
  const mean = (peer: string, rows: readonly Comparison[], target: Target): Comparison[] =>
    main.length === MAIN_MODELS.length ? [meanOf(peer, rows, target)] : [];
  return [
    ...asInstalled,
    ...mean(AS_INSTALLED.name, asInstalled, TARGETS.meanAsInstalled),
    ...withOnePeer(further, TARGETS.further, FURTHER_MODELS),
    ...TUNED.flatMap((_, form) => main.map(({ model, ours, peers }) => compare(model, ours, peers[1 + form]!))),
    ...atItsBest,
    ...mean('The fastest', atItsBest, TARGETS.meanAtItsBest),
  ];
}

export const PYTORCH: Part = {
  title: 'A step on the CPU, against PyTorch',
  run(options) {
    const contenders = (step: Step): Contender[] => [
      tandemStepper(step, '--device', 'cpu'),
      ...[AS_INSTALLED, ...(MAIN_MODELS.includes(step.model) ? TUNED : [])].map((form) => pytorchStepper(step, form)),
    ];
    return hold({ models: [...MAIN_MODELS, ...FURTHER_MODELS], shape: ON_CPU, contenders, rows: pytorchRows }, options);
  },
};

export const TFJS_NODE: Part = {
  title: 'A step on the CPU, against tfjs-layers on tfjs-node',
  run(options) {
    const contenders = (step: Step): Contender[] => [tandemStepper(step, '--device', 'cpu'), tfjsStepper(step, 'node')];
    const rows = (heats: readonly Heat[]): Comparison[] => withOnePeer(heats, TARGETS.tfjsNode);
    return hold({ models: MAIN_MODELS, shape: ON_CPU, contenders, rows }, options);
  },
};

const onWebGpu = (step: Step): Contender => tandemStepper(step, '--backend', 'webgpu');

export const WEBGPU: Part = {
  title: 'A step on WebGPU, against tfjs-layers on the same adapter',
  async run(options) {
    const adapter = probeAdapter();
    if ('failure' in adapter) return notRun(adapter.failure);
    const shape = adapter.isSoftware ? ON_SOFTWARE_ADAPTER : ON_GPU;
    const contenders = (step: Step): Contender[] => [onWebGpu(step), tfjsStepper(step, 'webgpu')];
    const rows = (heats: readonly Heat[]): Comparison[] => withOnePeer(heats, TARGETS.tfjsWebGpu);
    return hold({ models: MAIN_MODELS, shape, contenders, rows }, options);
  },
};

/** Which layout suits cuDNN depends on the card and on TF32, so both run. */
const CUDA_LAYOUTS: readonly PyTorchForm[] = [
  { name: 'Channels last', device: 'cuda' },
  { name: 'Channels first', device: 'cuda', channelsLast: false },
];

export const CUDA: Part = {
  title: 'A step on CUDA, against PyTorch, both with TF32',
  async run(options) {
    const driver = askDriver();
    if ('failure' in driver) return notRun(driver.failure);
    const forms: PyTorchForm[] = [...CUDA_LAYOUTS, { name: 'With torch.compile', device: 'cuda', compiled: true }];
    const contenders = (step: Step): Contender[] => [
      tandemStepper(step, '--device', 0),
      ...forms.map((form) => pytorchStepper(step, form)),
    ];
    const rows = (heats: readonly Heat[]): Comparison[] =>
      heats.flatMap(({ model, ours, peers }) => peers.map((peer) => compare(model, ours, peer)));
    return hold({ models: MAIN_MODELS, shape: ON_GPU, contenders, rows }, options);
  },
};

export const WEBGPU_BESIDE_CUDA: Part = {
  title: 'A step on WebGPU, against PyTorch on CUDA without TF32',
  async run(options) {
    const driver = askDriver();
    if ('failure' in driver) return notRun(driver.failure);
    const adapter = probeAdapter();
    if ('failure' in adapter) return notRun(adapter.failure);
    if (adapter.isSoftware) return notRun(`WebGPU's only adapter, ${adapter.name}, is a software one`);
    const contenders = (step: Step): Contender[] => [
      onWebGpu(step),
      ...CUDA_LAYOUTS.map((form) => pytorchStepper(step, { ...form, tf32: false })),
    ];
    const rows = (heats: readonly Heat[]): Comparison[] =>
      heats.map(({ model, ours, peers }) =>
        compareWithFastest(model, ours, peers, model === 'resnet50' ? TARGETS.webGpuBesideCuda : undefined),
      );
    return hold({ models: ['resnet50'], shape: ON_GPU, contenders, rows }, options);
  },
};
