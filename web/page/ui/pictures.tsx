import { useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Picture } from '../../../src/augment/picture.ts';
import { pictureBlob } from '../../host/data/files.ts';
import type { Source } from '../../host/data/source.ts';

/** A blob, or a file of a source. It is read only once it comes near the view. */
export function Thumbnail({ of, alt }: { of: Blob | { source: Source; file: string }; alt: string }): JSX.Element {
  const frame = useRef<HTMLSpanElement>(null);
  const url = useSignal<string | null | undefined>(undefined);
  useEffect(
    () => {
      let made: Promise<string | null> | undefined;
      const observer = new IntersectionObserver(
        (entries) => {
          if (!entries.some(({ isIntersecting }) => isIntersecting)) return;
          observer.disconnect();
          const blob = of instanceof Blob ? Promise.resolve(of) : pictureBlob(of.source, of.file);
          made = blob.then(URL.createObjectURL, () => null);
          void made.then((address) => {
            url.value = address;
          });
        },
        { rootMargin: '100%' },
      );
      observer.observe(frame.current!);
      return () => {
        observer.disconnect();
        void made?.then((address) => address && URL.revokeObjectURL(address));
      };
    },
    of instanceof Blob ? [of, null] : [of.source, of.file],
  );
  const fail = (): void => {
    url.value = null;
  };
  return (
    <span ref={frame} class="thumbnail" title={alt}>
      {url.value && <img src={url.value} alt={alt} decoding="async" onError={fail} />}
      {url.value === null && (
        <span role="img" aria-label={`${alt} cannot be shown`}>
          ✕
        </span>
      )}
    </span>
  );
}

/** `colour` gives the red, green, blue and alpha of each pixel. */
export function Pixels({
  width,
  height,
  label,
  colour,
  of,
}: Pick<Picture, 'width' | 'height'> & {
  label: string;
  of: unknown;
  colour(pixel: number, channel: number): number;
}): JSX.Element {
  const canvas = useRef<HTMLCanvasElement>(null);
  useEffect(() => {
    const image = new ImageData(width, height);
    for (let at = 0; at < image.data.length; at++) image.data[at] = colour(at >> 2, at & 3);
    canvas.current!.getContext('2d')!.putImageData(image, 0, 0);
  }, [of]);
  return <canvas ref={canvas} width={width} height={height} role="img" aria-label={label} />;
}

export function PictureView({ picture, label }: { picture: Picture; label: string }): JSX.Element {
  const colour = (pixel: number, channel: number): number => (channel === 3 ? 255 : picture.data[3 * pixel + channel]!);
  return <Pixels width={picture.width} height={picture.height} label={label} of={picture} colour={colour} />;
}
