// `#curves`: a run's chart with the little that it uses of its library, so that users need not install the rest.

import { defineConfig } from 'vite';

export default defineConfig({
  ssr: { noExternal: true },
  build: { ssr: 'src/report/curves.ts', outDir: 'dist/curves', license: { fileName: 'LICENSES.md' } },
});
