import { splitPath } from '../../../src/data/files.ts';
import type { Source } from './source.ts';

/** With an empty file for each of `files` that has been deleted, so that the others keep their places. */
export function withStandIns(source: Source, files: readonly string[]): Source {
  const lost = new Set<string>();
  return {
    async list(folder) {
      const entries = await source.list(folder);
      const own = files.filter(
        (file) => splitPath(file).folder === folder && !entries.some(({ name }) => name === splitPath(file).name),
      );
      for (const file of own) lost.add(file);
      return [...entries, ...own.map((file) => ({ kind: 'file' as const, name: splitPath(file).name }))];
    },
    blob: async (path, range) => (lost.has(path) ? new Blob() : source.blob(path, range)),
    records: (path) => source.records(path),
  };
}
