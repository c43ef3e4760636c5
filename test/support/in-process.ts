import { join } from 'node:path';
import { vi } from 'vitest';
import { createProgram } from '../../node/cli/command-line.ts';
import { standIn } from './command.ts';
import { IS_THOROUGH } from './needs.ts';
import { ROOT } from './paths.ts';

export async function capturing(work, onOutput) {
  const printed = { stdout: '', stderr: '', both: '' };
  const spies = ['stdout', 'stderr'].map((stream) =>
    vi.spyOn(process[stream], 'write').mockImplementation((text) => {
      printed[stream] += text;
      printed.both += text;
      onOutput?.(text);
      return true;
    }),
  );
  await work().finally(() => spies.map((spy) => spy.mockRestore()));
  return printed;
}

/** Runs a command in this process, which spares it TensorFlow's start. `onOutput` sees each piece that it prints. */
export function tandemHere(args, onOutput) {
  return capturing(() => createProgram().parseAsync(args.map(String), { from: 'user' }), onOutput);
}

/** For a test file's commands that need no process of their own. Thorough tests give each one all the same. */
export function runCommandsHere() {
  if (IS_THOROUGH) return;
  standIn.run = async (args, cwd = process.cwd()) => {
    // The built one, since its threads start from built files.
    const { runCommand } = await import(join(ROOT, 'dist/node/cli/run-command.js'));
    const before = process.cwd();
    process.chdir(cwd);
    const { stdout, stderr } = await capturing(() => runCommand(args.map(String))).finally(() => process.chdir(before));
    const status = process.exitCode ?? 0;
    process.exitCode = undefined;
    return { status, stdout, stderr };
  };
}
