import { defineConfig } from 'vite';

export default defineConfig({
  root: 'web',
  // Relative addresses, so that the site works from any sub-path.
  base: './',
  build: { outDir: '../dist/web', emptyOutDir: true, assetsInlineLimit: 0, reportCompressedSize: false },
  // The scanner does not follow workers, and a library that it finds late reloads the page.
  optimizeDeps: { entries: ['index.html', '**/*worker.ts'] },
  worker: { format: 'es' },
});
