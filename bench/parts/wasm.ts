// Compiled WebAssembly against the same kernels in native code, and against onnxruntime-web.

import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PACKAGE_ROOT } from '../../node/host/system/package.ts';
import type { Packaged } from '../../src/library/remote.ts';
import { hold, ON_CPU, withTarget } from '../contest.ts';
import { sharedData, temporaryFolder } from '../folders.ts';
import type { Part } from '../part.ts';
import { builtScript, node, runToEnd, tandem } from '../processes.ts';
import type { Contender } from '../rounds.ts';
import { type Step, stepper, tandemStepper } from '../steppers.ts';

const FORWARD_MODELS = ['vit_small_patch14_dinov2', 'mobilenetv3_large_100'];

const onnxWeb = (step: Step, ...image: string[]): Contender =>
  stepper('onnxruntime-web', step, node(builtScript('peers/onnx-web-forward.js'), JSON.stringify(step), ...image));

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
      onnxWeb(step),
    ];
    return hold({ models: FORWARD_MODELS, shape: ON_CPU, contenders, rows: withTarget({ ratio: 1 }) }, options);
  },
};

/** From a JPEG file to its labels. */
function packaged({ model, size, seconds }: Step, image: string): Contender {
  const [folder, data] = [temporaryFolder(), sharedData('second-sample/food/test')];
  let classifier: Packaged<string>;
  return {
    name: 'Tandem',
    async warmUp() {
      const [run, out] = [join(folder, 'run'), join(folder, 'package')];
      const flags = ['--model', model, '--size', size, '--batch-size', 2, '--stop-after', 1];
      await runToEnd(tandem('train', data, ...flags, '--out', run));
      await runToEnd(tandem('export', join(run, 'last.safetensors'), '--format', 'js', '--out', out));
      symlinkSync(join(PACKAGE_ROOT, 'node_modules'), join(folder, 'node_modules'));
      classifier = await (await import(pathToFileURL(join(out, 'node.js')).href)).load();
      await classifier.predict([image, image, image]);
    },
    async measure() {
      const start = performance.now();
      let done = 0;
      for (; performance.now() - start < 1000 * seconds; done++) await classifier.predict([image]);
      return { value: (1000 * done) / (performance.now() - start), description: 'the js export' };
    },
    stop: async () => classifier?.dispose(),
  };
}

export const JS_EXPORT: Part = {
  title: 'One JPEG through the js export, against sharp and onnxruntime-web',
  run(options) {
    const image = sharedData('imagenet-mini/images/n01440764_tench.JPEG');
    const contenders = (step: Step): Contender[] => [packaged(step, image), onnxWeb(step, image)];
    const shape = { ...ON_CPU, batchSize: 1 };
    return hold({ models: FORWARD_MODELS, shape, contenders, rows: withTarget({ ratio: 1 }) }, options);
  },
};
