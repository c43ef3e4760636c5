// Keeps XLA's executables on disk, with the algorithms that it chose by timing, so that a resumed run does not wait again.
//
// TensorFlow can do so itself, but its key leaves out the card and XLA's flags, it fails the step on a damaged file or an
// unwritable folder, and it removes nothing. So it is given a folder of this process's own, which holds one program's
// executables during that program's first run.

import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import type { Compiled, Tensors } from '../../../../src/backends/backend.ts';
import type { ProgramSet } from '../../../../src/graph/program.ts';
import { UserError } from '../../../../src/util/errors.ts';
import { KeptFile } from '../../system/kept-file.ts';
import { PACKAGE } from '../../system/package.ts';
import type { Runtime } from './runtime.ts';
import { withoutExchangeFolder, XlaRefusal, xlaExchangeFolder } from './xla.ts';

/** By TensorFlow's file names. */
type Executables = ReadonlyMap<string, Uint8Array>;

/** The variables that may change what XLA makes. */
const SETTINGS = /^(XLA_|TF_(?!CPP_|NUM_)|NVIDIA_TF32_|CUDNN_|CUBLAS_)/;

/** TensorFlow compares the computations themselves, so this only has to find them. */
function digestOf(set: ProgramSet): string {
  // Expressions share their parts, which are written once.
  const numbers = new Map<object, number>();
  const once = (_: string, value: unknown): unknown => {
    if (typeof value !== 'object' || value === null || !('operator' in value)) return value;
    if (numbers.has(value)) return { part: numbers.get(value) };
    numbers.set(value, numbers.size);
    return value;
  };
  return createHash('sha256').update(JSON.stringify(set, once)).digest('hex');
}

function keyOf({ libraries }: Runtime, set: ProgramSet, target: object): unknown[] {
  const builds = libraries.map((library) => [library, statSync(library).size, statSync(library).mtimeMs]);
  const settings = Object.entries(process.env)
    .filter(([name]) => SETTINGS.test(name))
    .map(([name, value]) => `${name}=${withoutExchangeFolder(value!)}`);
  return [PACKAGE.version, process.versions.v8, builds, settings.sort(), target, digestOf(set)];
}

let isExchangeMade = false;

/** Does `run` with only these executables in TensorFlow's folder, and gives those that are there afterwards. */
async function runWith(
  folder: string,
  given: Executables,
  run: () => Promise<Tensors>,
): Promise<{ outputs: Tensors; executables: Executables }> {
  // It stays until the end, so that no other user can take its name.
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  if (!isExchangeMade) process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  isExchangeMade = true;
  try {
    for (const [name, bytes] of given) writeFileSync(join(folder, name), bytes);
    const outputs = await run();
    return {
      outputs,
      executables: new Map(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))])),
    };
  } finally {
    for (const name of readdirSync(folder)) rmSync(join(folder, name));
  }
}

export interface KeptCompilations {
  /** From a program's first run on, whether its executables were found. */
  has(program: string): boolean;
  /** Gives `session`, whose first runs now use the cache. */
  attach(session: Compiled): Compiled;
}

/** `target` is all of the hardware and the options that the machine code depends on. Without one, nothing is kept. */
export function keepCompilations(runtime: Runtime, set: ProgramSet, target?: object): KeptCompilations | undefined {
  const folder = xlaExchangeFolder();
  if (!folder) return undefined;
  const key = target && keyOf(runtime, set, target);
  const [begun, found] = [new Set<string>(), new Set<string>()];

  const firstRun = async (program: string, run: () => Promise<Tensors>): Promise<Tensors> => {
    const file = key && new KeptFile('xla', [...key, program], 'program that XLA compiled');
    const bytes = await file?.read();
    const kept: Executables = bytes ? deserialize(bytes) : new Map();
    if (bytes) found.add(program);
    const { outputs, executables } = await runWith(folder, kept, run).catch(async (error: unknown) => {
      if (!bytes || !(error instanceof XlaRefusal)) throw error;
      await file!.forget();
      throw new UserError(
        'device',
        `XLA cannot load what it compiled earlier: ${error.reason}. ` +
          'Run the command again. If this recurs, set TANDEM_XLA_CACHE=0.',
      );
    });
    begun.add(program);
    if (executables.size > kept.size) await file?.write(serialize(executables));
    return outputs;
  };

  return {
    has: (program) => found.has(program),
    attach(session) {
      const run = session.run.bind(session);
      session.run = (program, ...rest) =>
        begun.has(program) ? run(program, ...rest) : firstRun(program, () => run(program, ...rest));
      return session;
    },
  };
}
