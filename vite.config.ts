import { defineConfig } from 'vite';

export default defineConfig({
  root: 'web',
  // Relative addresses, so that the site works from any sub-path.
  base: './',
  build: { outDir: '../dist/web', emptyOutDir: true, assetsInlineLimit: 0, reportCompressedSize: false },
  worker: { format: 'es' },
});
