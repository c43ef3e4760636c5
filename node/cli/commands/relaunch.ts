import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { environmentFor, recordedRuntime } from '../../host/backends/tensorflow/runtime.ts';
import { launcherSocket } from '../../host/mpi/launch.ts';
import { STOP_SIGNALS } from '../terminal/interrupts.ts';

const PARENT = 'TANDEM_RELAUNCHED_BY';

/**
 * A TensorFlow that brings its own C++ library, as conda's does, needs it loaded before Node's, which only a new
 * process can do. True if the command has been run in one.
 */
export async function relaunchIfNeeded(): Promise<boolean> {
  const parent = process.env[PARENT];
  delete process.env[PARENT];
  // SIGKILL cannot be passed on, and a run that outlived it would keep its folder from the next start.
  if (parent) (await import('../../host/system/libc.ts')).dieWith(Number(parent));
  const runtime = recordedRuntime();
  const env = runtime && environmentFor(runtime);
  if (!env || env === process.env) return false;
  const stdio: (number | 'ignore')[] = [0, 1, 2];
  const socket = launcherSocket();
  while (socket && stdio.length <= socket) stdio.push(stdio.length === socket ? socket : 'ignore');
  const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1)], {
    env: { ...env, [PARENT]: String(process.pid) },
    stdio,
  });
  for (const signal of STOP_SIGNALS) process.on(signal, () => child.kill(signal));
  const [status, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
  process.exitCode = status ?? 128 + constants.signals[signal];
  return true;
}
