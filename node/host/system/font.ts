// The font of the text in the images that Tandem writes, since a server may have none.

import sharp from 'sharp';
import { require } from './package.ts';

export const FONT_FAMILY = 'DejaVu Sans';

// Drawing text once is sharp's way to make a font file known.
await sharp({
  text: { text: '.', font: FONT_FAMILY, fontfile: require.resolve('dejavu-fonts-ttf/ttf/DejaVuSans.ttf') },
})
  .raw()
  .toBuffer();
