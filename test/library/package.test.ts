// The file that `npm pack` makes, installed outside the checkout.

import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { SERVED_INDEX } from '../../src/report/served.ts';
import { served, succeeds } from '../support/command.ts';
import { COMMANDS, EXAMPLES, exampleProject } from '../support/examples.ts';
import { readJson } from '../support/folders.ts';
import { installedPackage } from '../support/installed.ts';
import { describeWith, IS_THOROUGH } from '../support/needs.ts';
import { ROOT } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

const run = promisify(execFile);
const installed = await installedPackage();
const { exports: entries, bin: bins, dependencies } = readJson(installed, 'package.json');
const bin = join(installed, bins.tandem);
const packed = readdirSync(installed, { recursive: true }).filter((path) => statSync(join(installed, path)).isFile());

/** Every later release must keep these. */
const VALUES = ['UserError', 'audit', 'embed', 'evaluate', 'exportModel', 'loadClassifier', 'train'];
const TYPES =
  'Audit AuditOptions Classifier ClassifierOptions EmbedOptions ErrorCode EvaluateOptions Evaluation ExportOptions Exported Layer Layers ModelDefinition Prediction Settings TrainOptions TrainingEvent TrainingResult TrainingRun';

test.each(['.', './browser'])('the entry point %s exports these names alone', (name) => {
  const { types, default: code } = entries[name];
  expect(Object.keys(createRequire(import.meta.url)(join(installed, code))).sort()).toEqual(VALUES);
  const lists = readFileSync(join(installed, types), 'utf8').matchAll(/^export (?:type \{(.*?)\}|\{|(\S+))/gms);
  const declared = Array.from(lists, ([, names = '', other = '']) => (names + other).match(/[\w*]+/g) ?? []);
  expect(declared.flat().sort().join(' ')).toBe(TYPES);
});

test('there is no other entry point, and no example that the tests do not run', () => {
  expect(Object.keys(entries)).toEqual(['.', './browser', './package.json']);
  expect(Object.keys(EXAMPLES)).toEqual([
    'train.js',
    'result.js',
    'predict.js',
    'my-model.js',
    'my-transformer.js',
    'index.html',
    'page.js',
  ]);
});

test('what Node loads is a dependency, and each dependency is loaded', () => {
  const loading =
    /(?:^import |^import .* from |^} from |import\(|require\(|\.url\)\(|resolve\()['`]((?:@[\w.-]+\/)?[\w.-]+)['/]/gm;
  const loaded = packed
    .filter((path) => /^dist\/(cli|curves|node|src)\/.*js$/.test(path) && !path.includes('command-line-'))
    .flatMap((path) => Array.from(readFileSync(join(installed, path), 'utf8').matchAll(loading), ([, name]) => name))
    .filter((name) => !name.startsWith('.') && !['tandem-train', 'image-classifier'].includes(name));
  // tfjs-node-gpu's kernels, which setup fetches, are given our tfjs.
  expect([...new Set([...loaded, '@tensorflow/tfjs'])].sort()).toEqual(Object.keys(dependencies));
});

test.each(['--help', '--version'])('what the build kept of %s is what the command says', async (flag) => {
  expect(packed).toContain(`dist/cli/${flag.slice(2)}.txt`);
  expect(await succeeds([flag], { bin })).toEqual(await succeeds([flag], { bin: join(bin, '../main.js') }));
});

test("a command's help loads three modules of the package, and no other package", () => {
  const importsOf = (name) => {
    const code = readFileSync(join(bin, '..', name), 'utf8');
    const names = Array.from(code.matchAll(/^import (?:.* from )?'(?!node:)(.*)'/gm), ([, imported]) => imported);
    return [name, ...names.flatMap(importsOf)];
  };
  expect(new Set(importsOf('./main.js')).size).toBe(3);
});

test("the browser's modules leave a bundler nothing to look for", () => {
  const folder = join(installed, 'dist/browser');
  for (const name of readdirSync(folder)) {
    // The scripts that are held as text are minified, and have no such spaces.
    const outside = / require\(|^import [^;]*?"[^.][^"]*";|, import\.meta\.url\)/gm;
    expect(readFileSync(join(folder, name), 'utf8').match(outside), name).toBeNull();
  }
});

test.each([
  ['web', ['preact', '@tanstack/charts', 'comlink', '@zip.js/zip.js', 'modern-tar']],
  ['browser', ['@jsquash/jpeg', 'modern-tar']],
  ['cli', ['commander']],
  ['curves', ['@tanstack/charts']],
])("dist/%s has the licences of what it bundles, its workers' too", (bundle, packages) => {
  const listed = readFileSync(join(installed, 'dist', bundle, 'LICENSES.md'), 'utf8').match(/(?<=^## )\S+/gm);
  expect(listed).toEqual(expect.arrayContaining(packages));
});

const MISTAKES = `
import { train } from 'tandem-train';
train({ size: 32, evalSize: [32, 48], cropArea: [0.5, 1] as const, ema: null, pretrained: true, device: [0, 1] });
// @ts-expect-error
train({ optimizer: 'adam' });
// @ts-expect-error
train({ epochs: '3' });
// @ts-expect-error
for await (const event of train({})) event.loss;
`;

test('the examples, and the declarations, pass a strict type check', async () => {
  const compilerOptions = {
    ...{ strict: true, noUncheckedIndexedAccess: true, exactOptionalPropertyTypes: true, skipDefaultLibCheck: true },
    ...{ checkJs: true, noEmit: true, module: 'nodenext', target: 'es2023' },
    ...{ types: ['node'], typeRoots: [join(ROOT, 'node_modules/@types')] },
  };
  const cwd = await exampleProject({ 'tsconfig.json': JSON.stringify({ compilerOptions }), 'mistakes.ts': MISTAKES });
  const { stdout } = await run(join(ROOT, 'node_modules/.bin/tsc'), [], { cwd }).catch((failure) => failure);
  expect(stdout).toBe('');
});

describeWith(['tensorflow'], "the docs' examples", () => {
  test('the scripts run, print only their own lines, and let the process end', async () => {
    const cwd = await exampleProject();
    expect(await run(process.execPath, ['train.js'], { cwd })).toEqual({
      stdout: expect.stringMatching(/^3 classes, on .*\n(epoch \d: top-1 [\d.]+\n){3}$/),
      stderr: expect.stringMatching(/^(.*UV_THREADPOOL_SIZE.*\n)?$/),
    });
    expect(await run(process.execPath, ['result.js'], { cwd })).toEqual({
      stdout: expect.stringMatching(/^top-1 [\d.]+\n$/),
      stderr: '',
    });
    expect(await run(process.execPath, ['predict.js'], { cwd })).toEqual({
      stdout: expect.stringMatching(/^((cross|disc|ring) [01]\.\d{3}\n){2}$/),
      stderr: '',
    });
  });

  test('after setup the commands run, and serve offers the page and their run', async () => {
    const cwd = await exampleProject();
    // Otherwise the binding is the one that the tests' own setup built, which is kept only if its sources are the same.
    const env = IS_THOROUGH ? { TANDEM_CACHE: scratch() } : {};
    const link = IS_THOROUGH ? ['--tensorflow', dirname(installedRuntime().headers)] : [];
    expect(await succeeds(['setup', ...link], { bin, env })).toMatchObject({
      stdout: expect.stringMatching(/^Ready/),
      stderr: expect.stringMatching(IS_THOROUGH ? /^Building/ : /^(This machine has an NVIDIA.*\n)?$/),
    });
    const printed = [];
    for (const words of COMMANDS) printed.push((await succeeds(words, { bin, cwd, env })).stdout);
    expect(printed).toEqual([/my-net at 32×32/, /Finished/, /% +ring/].map((each) => expect.stringMatching(each)));

    const url = await served(['runs'], { bin, cwd });
    const [, script] = (await (await fetch(url)).text()).match(/<script [^>]*src="(.*?)"/);
    expect((await fetch(new URL(script, url))).headers.get('content-type')).toMatch('javascript');
    expect((await (await fetch(new URL(SERVED_INDEX, url))).json()).runs).toMatchObject([{ name: 'first' }]);
  });
});
