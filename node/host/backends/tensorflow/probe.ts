// Tries a runtime in a process of its own, because an unsuitable TensorFlow may crash rather than throw.

import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import type { OpenOptions } from './open.ts';
import { environmentFor, type Runtime } from './runtime.ts';

export interface Probe {
  readonly works: boolean;
  /** What ran, or why it did not. */
  readonly detail: string;
  readonly hasCrashed?: boolean;
}

export function crashInWords(ending: string | number | null | undefined, stderr: string): string {
  // LLVM's reason is followed by a long stack.
  const reason = /LLVM (?:Fatal Error|ERROR).*/.exec(stderr)?.[0] ?? stderr.trim().slice(-500);
  return `TensorFlow crashed (${ending}): ${reason}`;
}

export function probeRuntime(
  runtime: Runtime,
  device: 'cpu' | number,
  options: Pick<OpenOptions, 'xla' | 'isTrial' | 'cpuKernels'> = {},
): Probe {
  const script = fileURLToPath(new URL('./probe-process.js', import.meta.url));
  const { status, signal, stdout, stderr } = spawnSync(
    process.execPath,
    [script, JSON.stringify({ runtime, device, options })],
    {
      env: environmentFor(runtime),
      encoding: 'utf8',
    },
  );
  if (signal === 'SIGILL')
    return { works: false, detail: 'TensorFlow needs instructions, such as AVX, that this processor lacks.' };
  return {
    works: status === 0,
    detail: stdout.trim() || crashInWords(signal ?? status, stderr),
    hasCrashed: signal !== null,
  };
}
