// Vite lists the licences of a bundle's own chunks, and a worker, which holds most of the libraries, is none of them.

import { readFileSync } from 'node:fs';
import type { Plugin } from 'vite';

const workerModules = new Set<string>();

/** For `worker.plugins`. */
export const noteWorkerModules: Plugin = {
  name: 'note-worker-modules',
  renderChunk(_, { moduleIds }) {
    for (const id of moduleIds) workerModules.add(id);
  },
};

/** Nor does it see those of the C libraries within a package's WebAssembly. */
export function codecLicences(): string {
  const texts = ['jpeg', 'webp'].map((name) =>
    readFileSync(`node_modules/@jsquash/${name}/codec/LICENSE.codec.md`, 'utf8'),
  );
  return ['This software is based in part on the work of the Independent JPEG Group.', ...texts].join('\n\n');
}

export const listWorkerLicences: Plugin = {
  name: 'list-worker-licences',
  generateBundle(_, bundle) {
    const chunk = Object.values(bundle).find((file) => file.type === 'chunk')!;
    chunk.moduleIds.push(...workerModules);
    this.emitFile({ type: 'asset', fileName: 'LICENSES-codecs.md', source: codecLicences() });
  },
};
