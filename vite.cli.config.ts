// The `tandem` command: what tsc wrote, linked into few modules, since Node takes two milliseconds to load each.

import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { defineConfig, normalizePath, type Plugin, type Rollup } from 'vite';

/** Vite knows a module by its path with forward slashes, on Windows too. */
const moduleId = (...parts: string[]): string => normalizePath(resolve(...parts));

const MAIN = moduleId('dist/node/cli/main.js');
const LOADER_THREAD = moduleId('dist/node/host/loader/worker.js');
const LAUNCHER = 'launcher.cjs';
const SCRIPT_URL = /new URL\('(\.[^']+\.js)', import\.meta\.url\)/g;

/** Scripts that no module imports: the launcher, and those that threads and child processes start from. */
const entryScripts: Plugin = {
  name: 'entry-scripts',
  buildStart() {
    this.emitFile({ type: 'asset', fileName: LAUNCHER, source: readFileSync(`dist/node/cli/${LAUNCHER}`) });
  },
  transform(code, importer) {
    const linked = code.replace(SCRIPT_URL, (_, script: string) => {
      const chunk = this.emitFile({ type: 'chunk', id: moduleId(dirname(importer), script) });
      return `new URL(import.meta.ROLLUP_FILE_URL_${chunk})`;
    });
    return linked === code ? null : linked;
  },
};

/** The launcher answers `--help` and `--version` from these files. */
const keptAnswers: Plugin = {
  name: 'kept-answers',
  writeBundle({ dir }) {
    for (const flag of ['help', 'version']) {
      writeFileSync(`${dir}/${flag}.txt`, execFileSync(process.execPath, [`${dir}/main.js`, `--${flag}`]));
    }
  },
};

/** All that `entry` loads before it runs. */
function importsOf(entry: string, getModuleInfo: Rollup.GetModuleInfo): Set<string> {
  const found = new Set(getModuleInfo(entry)!.importedIds);
  for (const id of found) for (const next of getModuleInfo(id)!.importedIds) found.add(next);
  return found;
}

/** What every command loads is two modules, of which a loader thread needs only the small one. */
const manualChunks: Rollup.GetManualChunk = (id, { getModuleInfo }) => {
  if (!importsOf(MAIN, getModuleInfo).has(id)) return undefined;
  return importsOf(LOADER_THREAD, getModuleInfo).has(id) ? 'basics' : 'command-line';
};

export default defineConfig({
  plugins: [entryScripts, keptAnswers],
  // These are many small modules, which every command or every run loads. The other packages are left to Node.
  ssr: { noExternal: ['zod', 'commander', 'fastest-levenshtein'] },
  build: {
    ssr: MAIN,
    ssrEmitAssets: true,
    outDir: 'dist/cli',
    assetsDir: '',
    target: 'esnext',
    rollupOptions: { external: ['#curves'], output: { manualChunks, hoistTransitiveImports: false } },
    license: { fileName: 'LICENSES.md' },
  },
});
