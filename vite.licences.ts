// Vite lists the licences of a bundle's own chunks, and a worker, which holds most of the libraries, is none of them.

import type { Plugin } from 'vite';

const workerModules = new Set<string>();

/** For `worker.plugins`. */
export const noteWorkerModules: Plugin = {
  name: 'note-worker-modules',
  renderChunk(_, { moduleIds }) {
    for (const id of moduleIds) workerModules.add(id);
  },
};

export const listWorkerLicences: Plugin = {
  name: 'list-worker-licences',
  generateBundle(_, bundle) {
    const chunk = Object.values(bundle).find((file) => file.type === 'chunk')!;
    chunk.moduleIds.push(...workerModules);
  },
};
