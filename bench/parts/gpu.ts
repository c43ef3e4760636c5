// Steps on a GPU against PyTorch on the same card, in a form that needs no TensorFlow there.

import { profileTable } from '../../node/cli/terminal/profile.ts';
import { askDriver } from '../../node/host/backends/tensorflow/cuda.ts';
import { probeAdapter } from '../../node/host/backends/webgpu/probe.ts';
import { type Comparison, compare, compareWithFastest, type Target } from '../comparison.ts';
import { type Heat, hold, ON_GPU, type Shape } from '../contest.ts';
import { notRun, type Options, type Part, type Report } from '../part.ts';
import { missingModules } from '../processes.ts';
import type { Contender } from '../rounds.ts';
import { CUDA_FORMS, pytorchStepper, type Step } from '../steppers.ts';
import { onWebGpu } from './steps.ts';

export const GPU_MODELS: readonly string[] = ['resnet50', 'vit_small_patch16_224', 'convnext_tiny'];

const WEBGPU_TARGET: Target = { ratio: 0.5 };
const SLOWEST_KERNELS = 8;

/** The peers that can run, and a note if they cannot. */
async function pyTorch({ smoke }: Options): Promise<{ forms(step: Step): Contender[]; notes: string[] }> {
  const driver = askDriver();
  const missing = await missingModules('torch', 'timm');
  const reason = missing ?? ('failure' in driver && !smoke ? driver.failure : undefined);
  if (reason) return { forms: () => [], notes: notRun(`PyTorch, since ${reason}`).paragraphs.slice() };
  const device = 'failure' in driver ? 'cpu' : 'cuda';
  return {
    // Tensor cores take channels last, and a transformer has no layout.
    forms: (step) =>
      CUDA_FORMS.filter(
        ({ channelsLast = true }) => channelsLast || (step.arithmetic === 'fp32' && !step.model.includes('_patch')),
      ).map((form) => pytorchStepper(step, { ...form, device })),
    notes: [],
  };
}

interface GpuContest {
  readonly shape: Shape;
  readonly precision: string;
  /** The first has the target. */
  ours(step: Step): Contender[];
  peerStep(step: Step): Step;
  readonly target?: Target;
}

export async function againstPyTorch(
  { ours, peerStep, target, ...terms }: GpuContest,
  options: Options,
): Promise<Report> {
  const { forms, notes } = await pyTorch(options);
  const profiles: string[] = [];
  const rows = (heats: readonly Heat[]): Comparison[] =>
    heats.flatMap(({ model, ours: first, peers: others }) => {
      const isPeer = ({ name }: { name: string }): boolean => CUDA_FORMS.some((form) => form.name === name);
      const [peers, own] = [others.filter(isPeer), [first, ...others.filter((each) => !isPeer(each))]];
      for (const { name, kernels } of own.filter((each) => each.kernels)) {
        const lines = profileTable(kernels!).slice(0, 1 + SLOWEST_KERNELS);
        profiles.push(`${model}, ${name}, the slowest kernels:`, ['```', ...lines, '```'].join('\n'));
      }
      const work = (index: number): string => (index === 0 ? model : own[index]!.name.replace('Tandem', model));
      if (peers.length === 0)
        return own.map((each, index) => ({ ...compare(work(index), each, first), peer: first.name }));
      return [
        ...peers.map((peer) => compare(model, first, peer)),
        ...own.map((each, index) => compareWithFastest(work(index), each, peers, index === 0 ? target : undefined)),
      ];
    });
  const contenders = (step: Step): Contender[] => {
    const profiled = { ...step, isProfiled: true };
    return [...ours(profiled), ...forms(peerStep(profiled))];
  };
  const report = await hold(
    { ...terms, models: GPU_MODELS, contenders, rows, compilesAtOnce: !options.smoke },
    options,
  );
  return { ...report, paragraphs: [...report.paragraphs, ...notes, ...profiles] };
}

export const WEBGPU_BESIDE_CUDA: Part = {
  title: 'A step on WebGPU, against PyTorch on CUDA in fp32 without TF32',
  async run(options) {
    const adapter = probeAdapter();
    if ('failure' in adapter) return notRun(adapter.failure);
    if (adapter.isSoftware && !options.smoke)
      return notRun(`WebGPU's only adapter, ${adapter.name}, is a software one`);
    const ours = (step: Step): Contender[] => [
      onWebGpu(step),
      ...(adapter.hasF16 ? [onWebGpu({ ...step, arithmetic: 'mixed' })] : []),
    ];
    const peerStep = (step: Step): Step => ({ ...step, arithmetic: 'fp32' });
    const precision = adapter.hasF16 ? 'fp32 but where it says mixed' : `fp32. ${adapter.name} has no mixed precision`;
    return againstPyTorch({ shape: ON_GPU, precision, ours, peerStep, target: WEBGPU_TARGET }, options);
  },
};
