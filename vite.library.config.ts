// `tandem-train/browser`: modules with their workers and wasm inside, which any bundler takes as they are, or none.

import { defineConfig, type Plugin } from 'vite';
import { listWorkerLicences, noteWorkerModules } from './vite.licences.ts';

const NEW_WORKER = /new Worker\(new URL\('([^']+)', import\.meta\.url\), \{ type: 'module' \}\)/;

/** The page's workers are files, and a user's bundler would not carry those along. */
const inlineWorkers: Plugin = {
  name: 'inline-workers',
  enforce: 'pre',
  transform(code) {
    const script = NEW_WORKER.exec(code)?.[1];
    return (
      script && `import InlineWorker from '${script}?worker&inline';${code.replace(NEW_WORKER, 'new InlineWorker()')}`
    );
  },
};

const INLINE_URL = /(new URL\("data:[^"]*"), import\.meta\.url/g;

/** The decoders' WebAssembly is inline by now, and with a base a user's bundler would take its address for a file's. */
export const withoutBases: Plugin = { name: 'without-bases', renderChunk: (code) => code.replace(INLINE_URL, '$1') };

export default defineConfig({
  plugins: [inlineWorkers, withoutBases, listWorkerLicences],
  build: {
    lib: { entry: 'web/library/index.ts', formats: ['es'], fileName: 'index' },
    outDir: 'dist/browser',
    reportCompressedSize: false,
    license: { fileName: 'LICENSES.md' },
    // tfjs's ES modules `require` Node's, which a user's bundler would go looking for.
    commonjsOptions: { transformMixedEsModules: true },
  },
  worker: {
    format: 'es',
    plugins: () => [noteWorkerModules],
    rollupOptions: { output: { inlineDynamicImports: true } },
  },
});
