// `npm run bench:portable`: writes a folder that runs the GPU's benchmark without Node, TensorFlow or a network.

import { createHash } from 'node:crypto';
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { PACKAGE_ROOT } from '../../node/host/system/package.ts';
import { mebibytes } from '../../src/backends/webgpu/limits.ts';
import { PRECISIONS } from '../../src/graph/program.ts';
import { SYNTHETIC_PICTURES } from '../../src/train/synthetic.ts';
import { messageOf, USER_ERROR_STATUS } from '../../src/util/errors.ts';
import { ON_GPU } from '../contest.ts';
import { temporaryFolder } from '../folders.ts';
import { CHECKED_STEPS } from '../losses.ts';
import { GPU_MODELS } from '../parts/gpu.ts';
import { jsonFrom, PEERS_CACHE, resident, runToEnd, tandem } from '../processes.ts';
import type { StepAnswer } from '../steppers.ts';
import { exportStep } from '../xla/export.ts';
import { contractFiles } from './contract.ts';
import { lossesFile, SMOKE_SHAPE, stepFile, XLA_SHAPES } from './steps.ts';

const MOST_BYTES = 48 * 2 ** 20;
const PROJECT = [
  ...[
    'package.json',
    'tsconfig.json',
    'web/tsconfig.json',
    'bench/tsconfig.json',
    'vitest.config.ts',
    'src',
    'node',
    'wasm',
    'bench/peers',
  ],
  ...['dist/cli', 'dist/src', 'dist/node', 'dist/bench', 'test/support', 'test/oracle/values', ...contractFiles()],
];
/** With all that they depend on. */
const PACKAGES = [
  ...[
    'webgpu',
    'koffi',
    'commander',
    'zod',
    'protobufjs',
    'fastest-levenshtein',
    'crc-32',
    'fetch-retry',
    'vitest',
    'fast-check',
  ],
  ...['@tensorflow/tfjs', '@tensorflow/tfjs-backend-webgpu', '@tensorflow/tfjs-backend-wasm'],
];
/** Other platforms' binaries, and what only editors and browsers read. */
const UNUSED = [
  '*.map',
  '*.d.ts',
  '*.md',
  '*.min.js',
  '*.fesm.js',
  '*.es2017.js',
  '*/win32*',
  '*/darwin*',
  '*/linux-arm*',
  '*/@types',
];
/** Vulkan's loader, and what NVIDIA's Vulkan driver opens. Servers often lack them. */
const LOADERS = ['libvulkan.so.1', 'libEGL.so.1', 'libGLdispatch.so.0'];

/** `from` lists folders, each followed by the paths to take from it. */
async function archive(file: string, ...from: (readonly string[])[]): Promise<void> {
  const members = from.flatMap(([folder, ...paths]) => ['--directory', folder!, ...paths]);
  const flags = ['--create', '--dereference', '--use-compress-program=xz --x86 --lzma2', `--file=${file}.part`];
  await runToEnd({ program: 'tar', args: [...flags, ...UNUSED.map((each) => `--exclude=${each}`), ...members] });
  renameSync(`${file}.part`, file);
}

function place(folder: string, path: string): string {
  mkdirSync(dirname(join(folder, path)), { recursive: true });
  return join(folder, path);
}

/** Node, the packages and the loaders. Compressing them takes minutes, so the archive is kept. */
async function runtime(): Promise<string> {
  const { stdout } = await runToEnd({ program: '/sbin/ldconfig', args: ['--print-cache'] });
  const loaders = LOADERS.map((name) => {
    const path = new RegExp(`^\\s${name} .*x86-64.* => (.*)$`, 'm').exec(stdout)?.[1];
    if (!path) throw new Error(`This machine lacks ${name}. On Debian or Ubuntu: apt install libvulkan1 libegl1`);
    return { path, as: `lib/${name}` };
  });
  const contents = JSON.stringify([process.version, PACKAGES, UNUSED, loaders]);
  const key = createHash('sha256')
    .update(contents)
    .update(readFileSync(join(PACKAGE_ROOT, 'package-lock.json')));
  const kept = place(PEERS_CACHE, `runtime-${key.digest('hex').slice(0, 16)}.tar.xz`);
  if (existsSync(kept)) return kept;
  terminal.note('Compressing Node and the packages.');
  const folder = temporaryFolder();
  for (const { path, as } of [{ path: process.execPath, as: 'bin/node' }, ...loaders])
    copyFileSync(path, place(folder, as));
  const query = PACKAGES.map((name) => `[name="${name}"], [name="${name}"] *`).join(', ');
  const packages = await jsonFrom<{ location: string }[]>({
    program: 'npm',
    args: ['query', query],
    cwd: PACKAGE_ROOT,
  });
  await archive(kept, [folder, 'bin', 'lib'], [PACKAGE_ROOT, ...packages.map(({ location }) => location)]);
  return kept;
}

async function lossesOnCpu(model: string, size: number): Promise<number[]> {
  const work = ['--model', model, '--size', size, '--batch-size', SYNTHETIC_PICTURES];
  const { ask, stop } = resident<StepAnswer>(tandem('bench', ...work, '--device', 'cpu', '--on-request'));
  const losses: number[] = [];
  while (losses.length < CHECKED_STEPS) losses.push((await ask(1)).loss!);
  await stop();
  return losses;
}

async function prepareSteps(folder: string): Promise<void> {
  const write = (path: string, value: object): void => writeFileSync(place(folder, path), JSON.stringify(value));
  for (const size of [SMOKE_SHAPE.size, ON_GPU.size]) {
    const losses: Record<string, number[]> = {};
    for (const model of GPU_MODELS) losses[model] = await lossesOnCpu(model, size);
    write(lossesFile(size), losses);
  }
  for (const model of GPU_MODELS) {
    terminal.note(`Exporting the steps of ${model}.`);
    for (const precision of PRECISIONS) {
      const steps = [{ ...SMOKE_SHAPE, isForCpu: true }, XLA_SHAPES[precision]].map((shape) => ({
        model,
        precision,
        ...shape,
      }));
      await Promise.all(steps.map(async (step) => write(stepFile(step), await exportStep(step))));
    }
  }
}

async function pack({ out }: { out: string }): Promise<void> {
  if (process.platform !== 'linux' || process.arch !== 'x64') {
    throw new Error("It takes this machine's Node along, so pack it on Linux x86-64.");
  }
  const [script, ...archives] = ['run', 'runtime.tar.xz', 'tandem.tar.xz'].map((name) => place(out, name));
  const prepared = temporaryFolder();
  await Promise.all([runtime().then((kept) => copyFileSync(kept, archives[0]!)), prepareSteps(prepared)]);
  await archive(archives[1]!, [prepared, 'steps'], [PACKAGE_ROOT, ...PROJECT]);
  copyFileSync(join(PACKAGE_ROOT, 'bench/portable/run.sh'), script!);
  chmodSync(script!, 0o755);
  const size = [script!, ...archives].reduce((sum, file) => sum + statSync(file).size, 0);
  if (size > MOST_BYTES) throw new Error(`${out} holds ${mebibytes(size)}, and may hold ${mebibytes(MOST_BYTES)}.`);
  terminal.result(`Wrote ${mebibytes(size)} to ${out}. Copy it to the GPU's machine, and start ${script} there.`);
}

const command: Command = new Command('npm run bench:portable --')
  .description("Write the GPU's benchmark as a folder for a machine that has no Node, TensorFlow or network.")
  .requiredOption('--out <folder>')
  .action((options) =>
    pack(options).catch((error) => command.error(messageOf(error), { exitCode: USER_ERROR_STATUS })),
  );
await command.parseAsync();
