import sharp from 'sharp';
import { type Rendering, rendered } from '../../../src/augment/rendering.ts';
import { readPicture } from '../../host/loader/decode.ts';

const THUMBNAIL = { side: 160, quality: 70 };

/** Of the central square. */
export async function thumbnailUrl(file: string, rendering: Rendering): Promise<string> {
  const { width, height, data } = rendered(await readPicture(file), rendering);
  const webp = await sharp(data, { raw: { width, height, channels: 3 } })
    .resize(THUMBNAIL.side, THUMBNAIL.side)
    .webp({ quality: THUMBNAIL.quality })
    .toBuffer();
  return `data:image/webp;base64,${webp.toString('base64')}`;
}
