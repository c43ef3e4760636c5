// Every contender runs in a process of its own, so that its memory, threads and failures are its own.

import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { userCache } from '../node/host/system/cache.ts';
import { PACKAGE_ROOT } from '../node/host/system/package.ts';

export type Argument = string | number;

export interface Command {
  readonly program: string;
  readonly args: readonly Argument[];
  /** Beside this process's. */
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
}

export function builtScript(path: string): string {
  return join(PACKAGE_ROOT, 'dist/bench', path);
}

export function node(...args: Argument[]): Command {
  return { program: process.execPath, args };
}

export function tandem(...args: Argument[]): Command {
  return node(join(PACKAGE_ROOT, 'dist/cli/launcher.cjs'), ...args);
}

export const PEERS_CACHE: string = join(userCache(), 'tandem-bench');
const PYTHON_CACHES = {
  // Some installers leave no bytecode, and compiling PyTorch's at every start would count against it.
  PYTHONDONTWRITEBYTECODE: '',
  PYTHONPYCACHEPREFIX: join(PEERS_CACHE, 'bytecode'),
  // torch.compile takes minutes a model, and its own folder is a temporary one.
  TORCHINDUCTOR_CACHE_DIR: join(PEERS_CACHE, 'inductor'),
};

const PYTHON = process.env.PYTHON ?? 'python3';

export function python(peer: string, options: object, env?: NodeJS.ProcessEnv): Command {
  const args = [join(PACKAGE_ROOT, 'bench/peers', peer), JSON.stringify(options)];
  return { program: PYTHON, args, env: { ...PYTHON_CACHES, ...env } };
}

const KEPT_CHARACTERS = 20_000;

function reasonIn(stderr: string, status: number | null, signal: string | null): string {
  if (signal) return `ended by ${signal}${signal === 'SIGKILL' ? ', perhaps for lack of memory' : ''}`;
  const lines = stderr.trim().split('\n');
  return lines.findLast((line) => /^[\w.]*error\b/i.test(line)) ?? (lines.at(-1) || `exit status ${status}`);
}

/** `ended` gives the reason if the process failed. */
export function start({ program, args, env, cwd }: Command): {
  child: ChildProcessWithoutNullStreams;
  ended: Promise<string | undefined>;
} {
  const child = spawn(program, args.map(String), { env: { ...process.env, ...env }, cwd });
  const kill = (): boolean => child.kill('SIGKILL');
  process.on('exit', kill);
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-KEPT_CHARACTERS);
  });
  // A process that has died is reported by `ended`.
  child.stdin.on('error', () => {});
  const ended = new Promise<string | undefined>((resolve) => {
    child.on('error', (error) => resolve(error.message));
    child.on('close', (status, signal) => resolve(status === 0 ? undefined : reasonIn(stderr, status, signal)));
  });
  return { child, ended: ended.finally(() => process.off('exit', kill)) };
}

/** Gives the standard output, and the seconds from the process's start to its exit. */
export async function runToEnd(
  command: Command,
  { isHeard = false } = {},
): Promise<{ stdout: string; seconds: number }> {
  const begun = performance.now();
  const { child, ended } = start(command);
  child.stdin.end();
  if (isHeard) child.stderr.pipe(process.stderr);
  let stdout = '';
  child.stdout.setEncoding('utf8').on('data', (text: string) => {
    stdout += text;
  });
  const failure = await ended;
  if (failure !== undefined) throw new Error(failure);
  return { stdout, seconds: (performance.now() - begun) / 1000 };
}

/** Says which of these Python lacks, if any. */
export async function missingModules(...names: string[]): Promise<string | undefined> {
  const script = 'import importlib.util as u, sys; print(*[name for name in sys.argv[1:] if not u.find_spec(name)])';
  const { stdout } = await runToEnd({ program: PYTHON, args: ['-c', script, ...names] });
  return stdout.trim() ? `${PYTHON} lacks ${stdout.trim().replaceAll(' ', ' and ')}` : undefined;
}

export async function jsonFrom<Value>(command: Command): Promise<Value> {
  return JSON.parse((await runToEnd(command)).stdout);
}

interface Resident<Answer> {
  ask(request: number | 'compile' | 'profile'): Promise<Answer>;
  stop(): Promise<void>;
}

/**
 * A process that starts at the first question, and idles between questions. Each is an amount of work on a line of its
 * standard input, and it answers with a line of JSON.
 */
export function resident<Answer>(command: Command): Resident<Answer> {
  let started: ReturnType<typeof start> | undefined;
  let lines: AsyncIterator<string> | undefined;
  return {
    async ask(request) {
      started ??= start(command);
      lines ??= createInterface(started.child.stdout)[Symbol.asyncIterator]();
      started.child.stdin.write(`${request}\n`);
      for (;;) {
        const { done, value } = await lines.next();
        if (done) throw new Error((await started.ended) ?? 'it exited without an answer');
        // A library or a driver may print lines of its own.
        if (value.startsWith('{')) return JSON.parse(value);
      }
    },
    async stop() {
      started?.child.stdin.end();
      await started?.ended;
    },
  };
}
