// `npm run bench`: Tandem and its peers in turn. docs/performance.md gives the method.

import { availableParallelism, constants, cpus, machine, totalmem, type } from 'node:os';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { wholeNumber } from '../node/arguments/flags.ts';
import { PACKAGE } from '../node/package.ts';
import { table } from '../node/terminal/table.ts';
import { terminal } from '../node/terminal/terminal.ts';
import { messageOf, USER_ERROR_STATUS } from '../src/errors.ts';
import { findModel } from '../src/models/registry.ts';
import { bytes, counted, duration } from '../src/report/format.ts';
import type { Options, Part, Report } from './part.ts';
import { BACKBONES, FORWARD, WEBGPU_BACKBONES } from './parts/backbones.ts';
import { FINETUNE } from './parts/finetune.ts';
import { LOADER } from './parts/loader.ts';
import { STARTUP } from './parts/startup.ts';
import { CUDA, PYTORCH, TFJS_NODE, WEBGPU, WEBGPU_BESIDE_CUDA } from './parts/steps.ts';
import { EXCHANGE, LARGE_DATA, LONG_RUN, PARITY, RECIPES, SCRATCH } from './parts/studies.ts';

const USUAL: Record<string, Part> = {
  pytorch: PYTORCH,
  backbones: BACKBONES,
  forward: FORWARD,
  'tfjs-node': TFJS_NODE,
  finetune: FINETUNE,
  webgpu: WEBGPU,
  'webgpu-backbones': WEBGPU_BACKBONES,
  cuda: CUDA,
  'webgpu-cuda': WEBGPU_BESIDE_CUDA,
  loader: LOADER,
  startup: STARTUP,
};
const STUDIES: Record<string, Part> = {
  scratch: SCRATCH,
  recipes: RECIPES,
  parity: PARITY,
  exchange: EXCHANGE,
  'large-data': LARGE_DATA,
  'long-run': LONG_RUN,
};
const PARTS = { ...USUAL, ...STUDIES };

function listed(heading: string, parts: Record<string, Part>): string {
  const rows = table(
    Object.entries(parts).map(([name, { title }]) => [`  ${name}`, title]),
    2,
  );
  return ['', heading, ...rows.map((row) => row.trimEnd())].join('\n');
}

async function bench(names: readonly string[], { json, ...options }: Options & { json?: boolean }): Promise<void> {
  const print = (...paragraphs: string[]): void => {
    const text = `${paragraphs.filter(Boolean).join('\n\n')}\n`;
    if (json) terminal.note(text);
    else terminal.result(text);
  };
  const versions = `Tandem ${PACKAGE.version}, Node ${process.versions.node}, ${type()} on ${machine()}`;
  const hardware = `${cpus()[0]?.model.trim()}, ${counted(availableParallelism(), 'core')}, ${bytes(totalmem())}`;
  print(
    `${versions}; ${hardware}. A figure with a range is the median of ` +
      `${counted(options.rounds, 'round')}, with the least and the greatest. ` +
      "Ratios are taken round by round, and above 1 Tandem is faster. Memory is the process's resident peak.",
  );
  const parts: Record<string, Report> = {};
  for (const name of new Set(names.length > 0 ? names : Object.keys(USUAL))) {
    const { title, run } = PARTS[name]!;
    const start = performance.now();
    parts[name] = await run(options).catch((error: unknown) => {
      process.exitCode = 1;
      return { paragraphs: [`Failed: ${messageOf(error)}`] };
    });
    terminal.note(`${name} took ${duration((performance.now() - start) / 1000)}.\n`);
    print(`## ${title}`, ...parts[name].paragraphs);
  }
  if (json) terminal.json({ versions, hardware, options, parts });
}

function parseModels(text: string): string[] {
  try {
    return [...new Set(text.split(',').map((name) => findModel(name).name))];
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

// Exiting ends the contenders and removes the temporary folders, which a signal alone would not.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

await new Command('npm run bench --')
  .description(
    'Time Tandem and its peers in turn. PYTHON names an interpreter with torch, torchvision, timm and onnxruntime.',
  )
  .addArgument(new Argument('[parts...]').choices(Object.keys(PARTS)))
  .option('--rounds <N>', 'turns for each contender', wholeNumber(1), 5)
  .option('--seconds <N>', 'of a turn at steps or at loading', wholeNumber(1), 4)
  .option('--models <names>', 'such as resnet18,resnet50; whole runs and parity take the first', parseModels)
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
  .option('--json', 'print one JSON value at the end, and the tables to standard error')
  .addHelpText('after', listed('Parts that run unless some are named:', USUAL))
  .addHelpText('after', listed('Parts that run only when named:', STUDIES))
  .exitOverride(({ exitCode }) => process.exit(exitCode && USER_ERROR_STATUS))
  .action(bench)
  .parseAsync();
