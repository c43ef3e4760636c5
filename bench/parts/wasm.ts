// Compiled WebAssembly against the same kernels in native code, and against onnxruntime-web.

import { type Comparison, compare, type Target } from '../comparison.ts';
import { type Heat, hold, ON_CPU } from '../contest.ts';
import type { Part } from '../part.ts';
import { builtScript, node } from '../processes.ts';
import type { Contender } from '../rounds.ts';
import { type Step, stepper, tandemStepper } from '../steppers.ts';

const withTarget =
  (target: Target) =>
  (heats: readonly Heat[]): Comparison[] =>
    heats.map(({ model, ours, peers }) => compare(model, ours, peers[0]!, { target }));

export const WASM: Part = {
  title: "A step on WebAssembly, against Tandem's native kernels",
  run(options) {
    const contenders = (step: Step): Contender[] => [
      tandemStepper(step, '--backend', 'wasm'),
      { ...tandemStepper(step, '--device', 'cpu'), name: 'Native' },
    ];
    const [models, rows] = [['resnet18', 'resnet50', 'mobilenetv2_100'], withTarget({ ratio: 0.3, memoryShare: 1.5 })];
    return hold({ models, shape: ON_CPU, contenders, rows }, options);
  },
};

export const WASM_FORWARD: Part = {
  title: 'The forward pass on WebAssembly, against onnxruntime-web',
  run(options) {
    const contenders = (step: Step): Contender[] => [
      tandemStepper({ ...step, forward: true }, '--backend', 'wasm'),
      stepper('onnxruntime-web', step, node(builtScript('peers/onnx-web-forward.js'), JSON.stringify(step))),
    ];
    const models = ['vit_small_patch14_dinov2', 'mobilenetv3_large_100'];
    return hold({ models, shape: ON_CPU, contenders, rows: withTarget({ ratio: 1 }) }, options);
  },
};
