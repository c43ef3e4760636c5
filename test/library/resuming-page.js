// Runs in the page of the docs' example, once its files are picked.

import { embed, evaluate, exportModel, train, UserError } from 'tandem-train/browser';
import model from './my-model.js';

export async function stepsAtLargeSize(options) {
  const data = [...document.querySelector('input').files];
  for await (const event of train({
    data,
    model: 'mobilenetv2_100',
    backend: 'wasm',
    size: 768,
    save() {},
    ...options,
  })) {
    if (event.type === 'start') return event.stepsPerEpoch;
  }
}

export async function stopAndResume(backend) {
  const files = [...document.querySelector('input').files];
  const data = Object.groupBy(files, ({ webkitRelativePath }) => webkitRelativePath.split('/')[1]);
  async function run(options, leavesAt) {
    const result = { losses: [], warnings: [] };
    const save = (name, blob) => Object.assign(result, { [name]: blob });
    // On a busy machine the second run would time kernels that the first had no time for, and round differently.
    const usual = { data, model, backend, epochs: 1, tune: false, save };
    for await (const { type, step, loss, message } of train({ ...usual, ...options })) {
      if (type === 'warning') result.warnings.push(message);
      if (type === 'step') result.losses.push(loss);
      if (type === 'step' && step === leavesAt) break;
    }
    return result;
  }
  const [whole, left] = [await run({}), await run({}, 1)];
  const resumed = await run({ resume: left.last });
  const refusal = (options) => run(options).catch((error) => error instanceof UserError && error.message);
  const refusals = [];
  for (const options of [{ resume: left.last, model: undefined }, { resume: whole.best }, { save: undefined }])
    refusals.push(await refusal(options));
  return { whole: whole.losses, resumed: resumed.losses, warnings: whole.warnings, refusals };
}

export async function useTrained() {
  const data = [...document.querySelector('input').files];
  const [saved, given] = [{}, { model, backend: 'wasm' }];
  const { best } = await train({
    data,
    ...given,
    epochs: 1,
    save: (name, blob) => Object.assign(saved, { [name]: blob }),
  }).result;
  const { top1, count } = await evaluate(saved.best, data, given);
  const bitmap = await createImageBitmap(data[0]);
  const canvas = new OffscreenCanvas(bitmap.width, bitmap.height);
  canvas.getContext('2d').drawImage(bitmap, 0, 0);
  const { features } = await embed(saved.best, [data[0], URL.createObjectURL(data[0]), bitmap, canvas], given);
  const { files } = await exportModel(saved.best, { model, format: 'onnx' });
  return {
    scores: [top1, count],
    logged: [best.valTop1, best.valCount],
    features: features.map((row) => [...row]),
    files: [...files.keys()],
  };
}
