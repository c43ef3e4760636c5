import sharp from 'sharp';
import { curveSvg } from '#curves';
import type { LogRow } from '../../../src/checkpoint/progress.ts';
import { FONT_FAMILY } from '../system/font.ts';

export function curvePng(kind: 'loss' | 'accuracy', log: readonly LogRow[]): Promise<Buffer> {
  return sharp(Buffer.from(curveSvg(kind, log, FONT_FAMILY)))
    .flatten({ background: '#fff' })
    .png()
    .toBuffer();
}
