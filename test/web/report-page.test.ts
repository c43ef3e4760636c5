// The page of `tandem eval --report`, opened from a file.

import { statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { pageHtml, readViewer } from '../../node/cli/results/page.ts';
import { visit } from '../support/browser/visit.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapePng } from '../support/scratch.ts';

const HOSTILE = '</script><!--<img src=x onerror=alert(1)>$&';

describeWith(['browser'], 'the report', () => {
  test('shows 50,000 images of 1000 classes without a request, and names as text', async () => {
    const classes = Array.from({ length: 1000 }, (_, label) => (label === 0 ? HOSTILE : `class ${label}`));
    // A fifth of each class is taken for the next, and all of the first.
    const verdicts = Array.from({ length: 50_000 }, (_, at) => {
      const label = Math.floor(at / 50);
      const predicted = label === 0 || at % 5 === 0 ? (label + 1) % 1000 : label;
      return [`${classes[label]}/${at}.png`, label, predicted, label === 0 ? 0.9 : 0.5];
    });
    const figures = { loss: 2, top1: 0.5, valLoss: 2, valTop1: 0.5, emaLoss: 1, seconds: 1 };
    const html = pageHtml(await readViewer(), {
      ...{ checkpoint: HOSTILE, model: 'resnet18', size: [32, 32], data: HOSTILE, isHeldOut: true, unreadable: 0 },
      metrics: { count: 50_000, loss: 1, top1: 0.7992, top5: 1 },
      log: [0.75, 0.25].map((emaTop1, at) => ({ ...figures, epoch: at + 1, emaTop1 })),
      ...{ classes, verdicts },
      thumbnails: [[verdicts[0][0], `data:image/png;base64,${(await shapePng()).toString('base64')}`]],
    });
    const file = join(scratch({ 'report.html': html }), 'report.html');
    expect(statSync(file).size).toBeLessThan(3e6);

    const { page, button, shoot } = await visit('', { url: 'about:blank', hasWebGpu: false });
    const heard = [];
    page.on('request', (request) => heard.push(request.url()));
    page.on('console', (message) => heard.push(message.text()));
    await page.goto(pathToFileURL(file).href);
    expect(await page.title()).toContain(HOSTILE);
    const chart = page.locator('.chart').last();
    await chart.locator('svg').hover();
    await chart.getByText('validation, EMA: 75.0').waitFor();
    expect(await chart.locator('path[stroke-dasharray]').count()).toBe(1);
    await chart.getByRole('button', { name: 'EMA' }).click();
    await chart.locator('path[stroke-dasharray]').waitFor({ state: 'detached' });
    expect(await page.locator('[aria-label=Epochs] tbody tr').first().textContent()).toMatch(
      /^1 \(best, EMA\).*75\.0%/,
    );
    expect(await page.locator('.per-class tbody th').count()).toBe(1000);
    expect(await page.locator('.per-class tbody th').first().textContent()).toBe(HOSTILE);

    await page.locator('.pairs button').first().click();
    const cell = page.locator('[aria-label="Images in the cell"]');
    expect(await cell.locator('h3').textContent()).toBe(`${HOSTILE} taken for class 1: 50 images`);
    expect(await cell.locator('img').evaluate((image) => image.decode().then(() => image.alt))).toBe(verdicts[0][0]);
    await button('Show more of the 50').click();
    await cell.getByText(verdicts[49][0]).waitFor();
    await shoot('report');
    await button('Zoom in, with names').click();
    await page.locator('.confusion button').press('ArrowDown');
    await cell.getByText('class 1, named rightly: 40 images').waitFor();
    expect(heard).toEqual([pathToFileURL(file).href]);
  });
});
