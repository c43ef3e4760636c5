// One HTML file with all that it needs: the script and styles that Vite builds from `web/page/report/`, the data and images.

import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PAGE_DATA_ID, type PageData } from '../../../src/report/page-data.ts';
import { UserError } from '../../../src/util/errors.ts';
import { PACKAGE_ROOT } from '../../host/system/package.ts';

const PAGE_START = '<!doctype html>\n<!-- tandem eval --report -->';

export interface Viewer {
  readonly script: string;
  readonly styles: string;
}

export async function readViewer(): Promise<Viewer> {
  const stem = join(PACKAGE_ROOT, 'dist', 'web', 'report', 'viewer');
  if (!existsSync(`${stem}.js`)) {
    throw new UserError(
      'not-set-up',
      `The page is not built: there is no ${stem}.js. Run "npm run build" in Tandem's folder.`,
    );
  }
  return { script: await readFile(`${stem}.js`, 'utf8'), styles: await readFile(`${stem}.css`, 'utf8') };
}

/** Users' text is in the JSON alone, where no `<` is left to end the element. */
export function pageHtml({ script, styles }: Viewer, data: PageData): string {
  const digest = createHash('sha256').update(script).digest('base64');
  const policy = `default-src 'none'; script-src 'sha256-${digest}'; style-src 'unsafe-inline'; img-src data:`;
  return `${PAGE_START}
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<title>Tandem report</title>
<link rel="icon" href="data:,">
<style>${styles}</style>
</head>
<body>
<noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="${PAGE_DATA_ID}">${JSON.stringify(data).replaceAll('<', '\\u003c')}</script>
<script>${script}</script>
</body>
</html>
`;
}
