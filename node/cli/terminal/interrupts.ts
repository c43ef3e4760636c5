import { constants } from 'node:os';
import { terminal } from './terminal.ts';

/** mpirun passes SIGUSR2 on and waits, whereas it follows SIGTERM with SIGKILL within seconds. */
export const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR2'] as const;

/**
 * Turns Ctrl-C, SIGTERM and a hang-up into a request to stop, and sets the usual exit status. A repeat changes nothing: npm and
 * job schedulers pass a signal on to a process that has already had it, and that must not cost the save.
 */
export async function withInterrupts<Result>(
  controller: AbortController,
  work: () => Promise<Result>,
): Promise<Result> {
  const stop = (name: NodeJS.Signals): void => {
    if (controller.signal.aborted) return;
    terminal.note('Saving and stopping.');
    process.exitCode = 128 + constants.signals[name];
    controller.abort();
  };
  for (const name of STOP_SIGNALS) process.on(name, stop);
  try {
    return await work();
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, stop);
  }
}
