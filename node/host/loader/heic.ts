// HEIC, which sharp's binaries leave out. libheif's own functions are called, since its classes print their errors.

import { createRequire } from 'node:module';
import type { Dimensions, Picture } from '../../../src/augment/picture.ts';
import { pictureOfBytes } from '../../../src/augment/rendering.ts';

interface Failure {
  readonly code: unknown;
  readonly message: string;
}

interface Decoded {
  readonly image: object;
  readonly channels: readonly [Dimensions & { readonly stride: number; readonly data: Uint8Array }];
}

interface Libheif {
  readonly heif_error_code: { readonly heif_error_Ok: unknown };
  readonly heif_colorspace: { readonly heif_colorspace_RGB: unknown };
  readonly heif_chroma: { readonly heif_chroma_interleaved_RGBA: unknown };
  heif_context_alloc(): object;
  heif_context_free(context: object): void;
  heif_context_read_from_memory(context: object, bytes: Uint8Array): Failure;
  heif_js_context_get_primary_image_handle(context: object): object | Failure;
  heif_image_handle_get_width(handle: object): number;
  heif_image_handle_get_height(handle: object): number;
  heif_image_handle_release(handle: object): void;
  heif_js_decode_image2(handle: object, space: unknown, chroma: unknown): Decoded | Failure;
  heif_image_release(image: object): void;
}

const RGBA = 4;

function sound<Result extends object>(result: Result | Failure): Result {
  if ('code' in result) throw new Error(result.message);
  return result;
}

/** Loading takes a while, and most data has no HEIC. */
export function heicDecoder(): (bytes: Uint8Array, checkSize: (size: Dimensions) => void) => Picture {
  // Not the package's own `require`, which the `js` export cannot load.
  const heif: Libheif = createRequire(import.meta.url)('libheif-js/wasm-bundle');
  return (bytes, checkSize) => {
    const context = heif.heif_context_alloc();
    const releases = [() => heif.heif_context_free(context)];
    try {
      const { code, message } = heif.heif_context_read_from_memory(context, bytes);
      if (code !== heif.heif_error_code.heif_error_Ok) throw new Error(message);
      const handle = sound(heif.heif_js_context_get_primary_image_handle(context));
      releases.unshift(() => heif.heif_image_handle_release(handle));
      checkSize({ width: heif.heif_image_handle_get_width(handle), height: heif.heif_image_handle_get_height(handle) });
      const [space, chroma] = [heif.heif_colorspace.heif_colorspace_RGB, heif.heif_chroma.heif_chroma_interleaved_RGBA];
      const { image, channels } = sound(heif.heif_js_decode_image2(handle, space, chroma));
      releases.unshift(() => heif.heif_image_release(image));

      const [{ width, height, stride, data }] = channels;
      const rgba = new Uint8Array(RGBA * width * height);
      for (let row = 0; row < height; row++)
        rgba.set(data.subarray(row * stride, row * stride + RGBA * width), RGBA * width * row);
      return pictureOfBytes({ width, height }, rgba, RGBA);
    } finally {
      for (const release of releases) release();
    }
  };
}
