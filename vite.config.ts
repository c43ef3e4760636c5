import { join, resolve } from 'node:path';
import { build, defineConfig, type Plugin } from 'vite';
import { listWorkerLicences, noteWorkerModules } from './vite.licences.ts';

/** `tandem eval --report` puts one script and one style sheet into its page, so they can share no chunk with the site. */
function reportViewer(): Plugin {
  return {
    name: 'report-viewer',
    apply: 'build',
    async writeBundle({ dir }) {
      const { root, logLevel } = this.environment.config;
      await build({
        configFile: false,
        root,
        logLevel,
        build: {
          outDir: join(dir!, 'report'),
          emptyOutDir: true,
          reportCompressedSize: false,
          lib: {
            entry: resolve(root, 'report/main.tsx'),
            formats: ['iife'],
            name: 'viewer',
            fileName: () => 'viewer.js',
            cssFileName: 'viewer',
          },
        },
      });
    },
  };
}

export default defineConfig({
  root: 'web/page',
  // Relative addresses, so that the site works from any sub-path.
  base: './',
  plugins: [reportViewer(), listWorkerLicences],
  build: {
    outDir: '../../dist/web',
    emptyOutDir: true,
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    license: { fileName: 'LICENSES.md' },
  },
  // The scanner does not follow workers, and a library that it finds late reloads the page.
  // The decoders find their WebAssembly beside their own scripts.
  optimizeDeps: { entries: ['index.html', '../**/*worker.ts'], exclude: ['@jsquash/jpeg', '@jsquash/webp'] },
  worker: { format: 'es', plugins: () => [noteWorkerModules] },
});
