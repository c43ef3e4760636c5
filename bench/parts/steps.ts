// A training step against each peer's, with the targets.

import { askDriver } from '../../node/host/backends/tensorflow/cuda.ts';
import { probeAdapter } from '../../node/host/backends/webgpu/probe.ts';
import { type Comparison, compare, compareWithFastest, meanOf, type Target } from '../comparison.ts';
import { type Heat, hold, ON_CPU, ON_GPU, ON_SOFTWARE_ADAPTER, TUNED } from '../contest.ts';
import { notRun, type Part } from '../part.ts';
import type { Contender } from '../rounds.ts';
import { CUDA_FORMS, type PyTorchForm, pytorchStepper, type Step, tandemStepper, tfjsStepper } from '../steppers.ts';

const MAIN_MODELS = ['resnet18', 'resnet50', 'mobilenetv2_100'];
const FURTHER_MODELS = ['seresnext50_32x4d', 'densenet121'];

const TARGETS = {
  eachAsInstalled: { ratio: 1, memoryShare: 1 },
  meanAsInstalled: { ratio: 1.25 },
  meanAtItsBest: { ratio: 1 },
  further: { ratio: 0.8 },
  tfjsNode: { ratio: 2.5, memoryShare: 1 / 3 },
  tfjsWebGpu: { ratio: 8 },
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

export const onWebGpu = (step: Step): Contender => tandemStepper(step, '--backend', 'webgpu');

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

export const CUDA: Part = {
  title: 'A step on CUDA, against PyTorch, both with TF32',
  async run(options) {
    const driver = askDriver();
    if ('failure' in driver) return notRun(driver.failure);
    const contenders = (step: Step): Contender[] => [
      tandemStepper(step, '--device', 0),
      ...CUDA_FORMS.map((form) => pytorchStepper({ ...step, arithmetic: 'tf32' }, form)),
    ];
    const rows = (heats: readonly Heat[]): Comparison[] =>
      heats.flatMap(({ model, ours, peers }) => peers.map((peer) => compare(model, ours, peer)));
    return hold({ models: MAIN_MODELS, shape: ON_GPU, contenders, rows }, options);
  },
};
