// `npm run bench`: Tandem and its peers in turn. docs/performance.md gives the method.

import { wholeNumber } from '../node/cli/values.ts';
import type { Part } from './part.ts';
import { AUTOMATIC, MORE_TIME } from './parts/automatic.ts';
import { BACKBONES, FASTEST, FORWARD, MIXED, WEBGPU_BACKBONES } from './parts/backbones.ts';
import { FINETUNE } from './parts/finetune.ts';
import { WEBGPU_BESIDE_CUDA } from './parts/gpu.ts';
import { LOADER } from './parts/loader.ts';
import { PEAK } from './parts/peak.ts';
import { STARTUP } from './parts/startup.ts';
import { CUDA, PYTORCH, TFJS_NODE, WEBGPU } from './parts/steps.ts';
import { EXCHANGE, LARGE_DATA, LONG_RUN, PARITY, PRECISIONS, RECIPES, SCRATCH } from './parts/studies.ts';
import { DISTILLATION, MULTI_LABEL, NOVELTY } from './parts/tasks.ts';
import { JS_EXPORT, WASM, WASM_FORWARD } from './parts/wasm.ts';
import { WEBGPU_COUNTS } from './parts/webgpu-counts.ts';
import { XLA_COUNTS } from './parts/xla-counts.ts';
import { benchCommand } from './runner.ts';

const USUAL: Record<string, Part> = {
  automatic: AUTOMATIC,
  pytorch: PYTORCH,
  fastest: FASTEST,
  mixed: MIXED,
  peak: PEAK,
  backbones: BACKBONES,
  forward: FORWARD,
  'tfjs-node': TFJS_NODE,
  wasm: WASM,
  'wasm-forward': WASM_FORWARD,
  'js-export': JS_EXPORT,
  finetune: FINETUNE,
  webgpu: WEBGPU,
  'webgpu-backbones': WEBGPU_BACKBONES,
  cuda: CUDA,
  'webgpu-cuda': WEBGPU_BESIDE_CUDA,
  loader: LOADER,
  startup: STARTUP,
};
const STUDIES: Record<string, Part> = {
  'more-time': MORE_TIME,
  'multi-label': MULTI_LABEL,
  novelty: NOVELTY,
  distillation: DISTILLATION,
  scratch: SCRATCH,
  recipes: RECIPES,
  precisions: PRECISIONS,
  parity: PARITY,
  exchange: EXCHANGE,
  'large-data': LARGE_DATA,
  'long-run': LONG_RUN,
  'xla-counts': XLA_COUNTS,
  'webgpu-counts': WEBGPU_COUNTS,
};

await benchCommand('npm run bench --', { usual: USUAL, others: STUDIES, seconds: 4 })
  .description(
    'Time Tandem and its peers in turn. PYTHON names an interpreter with torch, torchvision, timm, scikit-learn and onnxruntime.',
  )
  .option(
    '--step-batch <N>',
    'for steps and startup (default: 16; 32 on a GPU; 4 on a software adapter)',
    wholeNumber(1),
  )
  .option('--step-pixels <N>', 'likewise (default: 224; 64 on a software adapter)', wholeNumber(1))
  .option('--data <folder>', "for whole runs and startup, in Food-101's layout (default: ../shared/data/food-101-mini)")
  .option('--epochs <N>', 'of a whole run (default: 5; 100 for long-run)', wholeNumber(1))
  .option('--size <N>', 'of a whole run, in pixels (default: 160; 32 for scratch)', wholeNumber(1))
  .option('--pictures <data>', 'JPEGs for the loader (default: ../shared/data/imagenet-mini/val.txt)')
  .option('--keep <folder>', 'where large-data keeps the 2.5 GB of files that it makes')
  .option('--cases <pattern>', "of large-data's, such as '^list'")
  .parseAsync();
