import sharp from 'sharp';
import { curveSvg } from '../../src/report/curves.ts';
import type { LogRow } from '../../src/train/run/progress.ts';
import { FONT_FAMILY } from '../results/font.ts';

export function curvePng(kind: 'loss' | 'accuracy', log: readonly LogRow[]): Promise<Buffer> {
  return sharp(Buffer.from(curveSvg(kind, log, FONT_FAMILY)))
    .png()
    .toBuffer();
}
