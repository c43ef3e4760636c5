// `tandem train` as a user starts it, with observer.cts looking on.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporaryFolder } from './folders.ts';
import { type Argument, builtScript, node, runToEnd, tandem } from './processes.ts';

interface Observed {
  readonly folder: string;
  /** From the process's start to its exit. */
  readonly seconds: number;
  readonly peakMemoryBytes: number;
  /** The device and the engine, as the run names them. */
  readonly description: string;
}

type Note = Partial<Record<'peakMemoryBytes' | 'stepStart' | 'stepEnd', number>>;

async function observe(args: readonly Argument[], env?: NodeJS.ProcessEnv): Promise<[Observed, Note[]]> {
  const [folder, file] = [temporaryFolder(), join(temporaryFolder(), 'notes')];
  const command = node('--require', builtScript('observer.cjs'), ...tandem('train', ...args, '--out', folder).args);
  const { seconds } = await runToEnd({ ...command, env: { ...env, TANDEM_BENCH_NOTES: file } });
  const lines = readFileSync(file, 'utf8').trim().split('\n');
  const notes = lines.map((line): Note => JSON.parse(line));
  // A command that starts itself again is two processes.
  const peakMemoryBytes = notes.reduce((sum, note) => sum + (note.peakMemoryBytes ?? 0), 0);
  const description = `Tandem on ${JSON.parse(readFileSync(join(folder, 'args.json'), 'utf8')).run.device}`;
  return [{ folder, seconds, peakMemoryBytes, description }, notes];
}

export async function wholeRun(args: readonly Argument[]): Promise<Observed> {
  return (await observe(args))[0];
}

/** The seconds from the command until the device is given its first batch, and until it has trained on it. */
export async function firstStep(args: readonly Argument[]): Promise<Observed & { start: number; end: number }> {
  const begun = Date.now();
  const [observed, notes] = await observe(args, { TANDEM_BENCH_FIRST_STEP: '1' });
  const { stepStart, stepEnd } = notes.find((note) => note.stepEnd)!;
  return { ...observed, start: (stepStart! - begun) / 1000, end: (stepEnd! - begun) / 1000 };
}
