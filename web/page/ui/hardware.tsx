import type { JSX } from 'preact';
import { adapter } from '../state/engine.ts';
import { changeQuery, options } from '../state/settings.ts';
import { isRunning } from '../state/training.ts';
import { Notice } from './parts.tsx';

function Switch({ to, label }: { to: string; label: string }): JSX.Element {
  return (
    <button type="button" disabled={isRunning.value} onClick={() => changeQuery({ backend: to })}>
      {label}
    </button>
  );
}

const HOW_TO_GET_IT = (
  <>
    Use a current Chrome, Edge, Safari or Firefox, with graphics acceleration on in its settings. Chrome on Linux may
    also need <code>#enable-unsafe-webgpu</code> and <code>#enable-vulkan</code> in <code>chrome://flags</code>.
  </>
);

/** What will compute, and the other choice where that is slow or missing. */
export function Hardware(): JSX.Element | null {
  const found = adapter.value;
  if (options.value.backend === 'wasm') {
    return (
      <Notice tone="info">
        <p>
          Training on the CPU, with WebAssembly. A GPU is much faster.
          {!crossOriginIsolated &&
            ' It has one thread. Reloading the page gives it all cores, if the browser allows a service worker.'}
        </p>
        {found && <Switch to="" label="Use WebGPU" />}
      </Notice>
    );
  }
  if (found === undefined) return null;
  if (found?.advice) {
    return (
      <Notice tone="warning">
        <p>
          WebGPU on {found.name}. {found.advice}
        </p>
      </Notice>
    );
  }
  if (found && !found.isSoftware) return <p class="hint">WebGPU on {found.name}</p>;
  return (
    <Notice tone="warning">
      <p>
        {found
          ? `WebGPU here is a software adapter (${found.name}), not a GPU, so training will be slow.`
          : 'This browser has no WebGPU, which is what makes training fast.'}{' '}
        {HOW_TO_GET_IT}
      </p>
      <Switch to="wasm" label="Use the CPU (WebAssembly)" />
    </Notice>
  );
}
