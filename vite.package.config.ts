// The files that every `js` export has. They lie within the site, so that the page can fetch them.

import { readFileSync } from 'node:fs';
import { build, defineConfig, type Plugin, type Rollup } from 'vite';
import { withoutBases } from './vite.library.config.ts';
import { codecLicences, listWorkerLicences, noteWorkerModules } from './vite.licences.ts';

/** With binaries of their own, so an export's package.json asks for them. */
const DEPENDENCIES = ['sharp', 'libheif-js'];
const LICENCES = 'LICENSES.md';

async function forNode(name: string): Promise<Rollup.RollupOutput['output']> {
  const built = await build({
    configFile: false,
    logLevel: 'error',
    ssr: { noExternal: true, external: DEPENDENCIES },
    build: {
      ssr: `node/library/packaged/${name}.ts`,
      write: false,
      target: 'esnext',
      license: { fileName: LICENCES },
      rollupOptions: { output: { inlineDynamicImports: true } },
    },
  });
  return (built as Rollup.RollupOutput).output;
}

const theRest: Plugin = {
  name: 'the-rest',
  generateBundle: {
    order: 'post',
    async handler(_, bundle) {
      const emit = (fileName: string, source: string | Uint8Array): unknown =>
        this.emitFile({ type: 'asset', fileName, source });
      const [[main], [worker, licences]] = [await forNode('node'), await forNode('node-worker')];
      const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
      emit('node.js', main.code);
      emit('node-worker.js', worker.code);
      emit('index.d.ts', readFileSync('web/library/packaged/index.d.txt'));
      emit(
        'dependencies.json',
        JSON.stringify(Object.fromEntries(DEPENDENCIES.map((name) => [name, dependencies[name]]))),
      );
      for (const name of ['kernels.wasm', 'kernels-relaxed.wasm']) emit(name, readFileSync(`wasm/${name}`));
      const texts = [bundle['browser-licences.md'], licences].map((file) => (file as Rollup.OutputAsset).source);
      emit(LICENCES, ['# Tandem', readFileSync('LICENSE', 'utf8'), ...texts, codecLicences()].join('\n\n'));
      delete bundle['browser-licences.md'];
      delete bundle['LICENSES-codecs.md'];
    },
  },
};

export default defineConfig({
  plugins: [withoutBases, listWorkerLicences, theRest],
  build: {
    lib: { entry: 'web/library/packaged/index.ts', formats: ['es'], fileName: 'index' },
    outDir: 'dist/web/package',
    reportCompressedSize: false,
    license: { fileName: 'browser-licences.md' },
  },
  worker: {
    format: 'es',
    plugins: () => [noteWorkerModules],
    rollupOptions: { output: { inlineDynamicImports: true } },
  },
});
