// The page that `tandem audit --report` writes: one file, with no script.

import escapeHtml from 'escape-html';
import type { Rendering } from '../../../src/augment/rendering.ts';
import type { Audit } from '../../../src/report/audit.ts';
import type { Audited } from '../../../src/session/audit.ts';
import { counted, grouped, percent } from '../../../src/util/format.ts';
import { thumbnailUrl } from './thumbnails.ts';

/** These bound the page's size. */
const MOST = { labels: 240, groups: 60, inGroup: 8, outliers: 60 };

const STYLES = `
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif; }
body { max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
div { display: flex; flex-wrap: wrap; gap: 1rem; }
.group { border: 1px solid #8886; border-radius: 8px; padding: 0.75rem; }
figure { width: 150px; margin: 0; }
img { width: 150px; height: 150px; border-radius: 6px; }
small { display: block; opacity: 0.75; }`;

export async function auditHtml(
  root: string,
  audit: Audit,
  images: readonly Audited[],
  rendering: Rendering,
): Promise<string> {
  const byFile = new Map(images.map((image) => [image.file, image]));
  const figure = async (file: string, caption: string): Promise<string> => {
    const name = file.startsWith(`${root}/`) ? file.slice(root.length + 1) : file;
    const split = byFile.get(file)!.isTraining ? '' : ' (held out)';
    const text = `${escapeHtml(caption)}<small>${escapeHtml(name)}${split}</small>`;
    return `<figure><img alt="" src="${await thumbnailUrl(file, rendering)}"><figcaption>${text}</figcaption></figure>`;
  };
  const labelled = (file: string): Promise<string> => figure(file, byFile.get(file)!.label);
  async function each<Item>(
    items: readonly Item[],
    most: number,
    draw: (item: Item) => Promise<string>,
  ): Promise<string> {
    const drawn: string[] = [];
    for (const item of items.slice(0, most)) drawn.push(await draw(item));
    return drawn.join('\n') + (items.length > most ? `<p>and ${grouped(items.length - most)} more</p>` : '');
  }
  const { labels, duplicates, outliers } = audit;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>Tandem audit</title>
<style>${STYLES}</style>
</head>
<body>
<h1>Audit of ${escapeHtml(root)}</h1>
<p>${counted(images.length, 'image')}. Each list has its worst first.</p>
<h2>Doubtful labels: ${grouped(labels.length)}</h2>
<p>Each image was judged by a model that had not seen it. Hard images are among them, so look before you change one.</p>
<div>${await each(labels, MOST.labels, ({ file, label, suggested, score }) => figure(file, `${label} → ${suggested}, ${percent(score)} doubt`))}</div>
<h2>Groups of near copies: ${grouped(duplicates.length)}</h2>
<div>${await each(duplicates, MOST.groups, async (files) => `<div class="group">${await each(files, MOST.inGroup, labelled)}</div>`)}</div>
<h2>Outliers: ${grouped(outliers.length)}</h2>
<div>${await each(outliers, MOST.outliers, ({ file }) => labelled(file))}</div>
</body>
</html>
`;
}
