import sharp from 'sharp';
import { curveSvg } from '../../src/report/curves.ts';
import type { LogRow } from '../../src/train/progress.ts';
import { require } from '../package.ts';

const FONT = { font: 'DejaVu Sans', fontfile: require.resolve('dejavu-fonts-ttf/ttf/DejaVuSans.ttf') };

// A server may have no fonts. Drawing text once is sharp's way to make a font file known.
await sharp({ text: { text: '.', ...FONT } })
  .raw()
  .toBuffer();

export function curvePng(kind: 'loss' | 'accuracy', log: readonly LogRow[]): Promise<Buffer> {
  return sharp(Buffer.from(curveSvg(kind, log, FONT.font)))
    .png()
    .toBuffer();
}
