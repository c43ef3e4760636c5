// The back ends' own tests, on this machine's WebGPU adapter.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { probeAdapter } from '../../node/host/backends/webgpu/probe.ts';
import { PACKAGE_ROOT } from '../../node/host/system/package.ts';
import { counted } from '../../src/util/format.ts';
import { temporaryFolder } from '../folders.ts';
import { markdownList } from '../markdown.ts';
import { notRun, type Part } from '../part.ts';
import { node, start } from '../processes.ts';

const SUITES = [
  'operations',
  'state',
  'training',
  'methods',
  'recipes',
  'families',
  'mixed-precision',
  'webgpu',
  'webgpu-sums',
];
const SMOKE_SUITES = ['state'];

export const contractFiles = (suites: readonly string[] = SUITES): string[] =>
  suites.map((name) => `test/backends/${name}.test.ts`);

/** The part of Vitest's report that is read. */
interface Results {
  readonly testResults: readonly {
    readonly name: string;
    readonly message: string;
    readonly assertionResults: readonly { fullName: string; status: string; failureMessages: string[] }[];
  }[];
}

export const CONTRACT: Part = {
  title: "WebGPU's results, against PyTorch's stored values and WebAssembly's",
  async run({ smoke }) {
    const adapter = probeAdapter();
    if ('failure' in adapter) return { ...notRun(adapter.failure), hasFailed: true };
    const file = join(temporaryFolder(), 'results.json');
    const flags = ['--config=test/support/on-adapter.config.ts', '--reporter=json', `--outputFile=${file}`];
    const vitest = node(
      'node_modules/vitest/vitest.mjs',
      'run',
      ...flags,
      ...contractFiles(smoke ? SMOKE_SUITES : SUITES),
    );
    const { child, ended } = start({ ...vitest, cwd: PACKAGE_ROOT });
    child.stdout.resume();
    const reason = await ended;
    if (!existsSync(file)) throw new Error(reason);
    const { testResults }: Results = JSON.parse(readFileSync(file, 'utf8'));
    const tests = testResults.flatMap(({ assertionResults }) => assertionResults);
    const failures = [
      ...testResults.flatMap(({ name, message }) => (message ? [`${name}: ${message}`] : [])),
      ...tests.flatMap(({ fullName, failureMessages: [first] }) =>
        first ? [`${fullName}: ${first.split('\n')[0]}`] : [],
      ),
    ];
    if (reason && failures.length === 0) failures.push(reason);
    const passed = tests.filter(({ status }) => status === 'passed').length;
    return {
      paragraphs: [
        `${counted(passed, 'test')} passed on ${adapter.name}, and ${failures.length} failed.`,
        markdownList(failures),
      ],
      rows: [{ adapter: adapter.name, passed, failures }],
      hasFailed: failures.length > 0,
    };
  },
};
