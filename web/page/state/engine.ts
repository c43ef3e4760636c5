import { signal } from '@preact/signals';
import { wrap } from 'comlink';
import type { AdapterInfo } from '../../host/device.ts';
import { keepUserErrors } from '../../host/errors.ts';
import type { Engine } from '../engine/worker.ts';

keepUserErrors();

const worker = new Worker(new URL('../engine/worker.ts', import.meta.url), { type: 'module' });
export const engine = wrap<Engine>(worker);

/** Why the page cannot work at all. */
export const fatal = signal<string | null>(
  isSecureContext
    ? null
    : 'Browsers give WebGPU and storage only to https and localhost addresses. ' +
        'For a remote machine, use the "ssh -L" command that "tandem serve" prints.',
);
worker.onerror = ({ message = 'its script did not load' }) => {
  fatal.value = `The training worker stopped (${message}). Reload the page: saved runs are kept.`;
};

/** Undefined until the browser has answered. */
export const adapter = signal<AdapterInfo | null | undefined>(undefined);
void engine
  .describeAdapter()
  .catch(() => null)
  .then((found) => {
    adapter.value = found;
  });
