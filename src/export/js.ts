// An npm package that takes a photograph and gives labels: Tandem's own decoding and WebAssembly kernels, and a checkpoint.

import { encodeCheckpoint } from '../checkpoint/checkpoint.ts';
import { MEAN_IMAGE } from '../checkpoint/mean-image.ts';
import { UserError } from '../util/errors.ts';
import { jsonBytes } from './bytes.ts';
import type { TrainedModel, Writing, Written } from './formats.ts';

/** vite.package.config.ts makes them. */
const RUNTIME = [
  'index.js',
  'index.d.ts',
  'node.js',
  'node-worker.js',
  'kernels.wasm',
  'kernels-relaxed.wasm',
  'LICENSES.md',
];

export async function write(trained: TrainedModel, { weights, readRuntime }: Writing): Promise<Written> {
  const { model, network, state, classes, preprocessing, meanImage, scoring } = trained;
  if (model.origin === 'own')
    throw new UserError(
      'cannot-export',
      'The js format holds built-in models only. Export a model of your own to ONNX or tfjs.',
    );
  if (!readRuntime)
    throw new UserError('cannot-export', 'The js format is written by the command, the page and the library in Node.');
  const tensors = new Map(network.tensors.map(({ name, shape }) => [name, { shape, values: state[name]! }]));
  if (meanImage) tensors.set(MEAN_IMAGE, meanImage);
  const manifest = {
    name: 'image-classifier',
    version: '1.0.0',
    private: true,
    type: 'module',
    exports: {
      '.': { types: './index.d.ts', node: './node.js', default: './index.js' },
      './model.safetensors': './model.safetensors',
    },
    dependencies: JSON.parse(new TextDecoder().decode(await readRuntime('dependencies.json'))),
  };
  const files = new Map(await Promise.all(RUNTIME.map(async (name) => [name, await readRuntime(name)] as const)));
  files.set('package.json', jsonBytes(manifest));
  return {
    files: files.set(
      'model.safetensors',
      encodeCheckpoint(tensors, { model: model.name, classes, preprocessing, ...scoring }, weights),
    ),
  };
}
