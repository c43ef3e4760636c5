import sharp from 'sharp';
import type { LogRow } from '../../../src/checkpoint/progress.ts';
import { curveSvg } from '../../../src/report/curves.ts';
import { FONT_FAMILY } from '../system/font.ts';

export function curvePng(kind: 'loss' | 'accuracy', log: readonly LogRow[]): Promise<Buffer> {
  return sharp(Buffer.from(curveSvg(kind, log, FONT_FAMILY)))
    .png()
    .toBuffer();
}
