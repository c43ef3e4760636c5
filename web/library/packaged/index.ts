// What the `js` export gives in a browser. In Node it hands over to node.js, for a program that imports this very file.

import { type Answer, connect, type Line, type Packaged } from '../../../src/library/remote.ts';
import { bitmapOf, isAddress, isDrawable } from '../images.ts';
import type { Image } from '../types.ts';
import InlineWorker from './worker.ts?worker&inline';

interface Options {
  readonly weights?: string | URL;
}

/** A worker has no document, and its address is no base for others. */
async function sendable(image: Image): Promise<Image> {
  return isAddress(image) ? new URL(image, location.href).href : isDrawable(image) ? bitmapOf(image) : image;
}

function lineTo(worker: Worker): Line<Image, string> {
  const failed = new Promise<never>((_, reject) => {
    worker.onerror = ({ message }) =>
      reject(new Error(`The classifier's worker stopped: ${message ?? 'the page must allow blob: workers'}.`));
  });
  return {
    async ask(question) {
      const isBatch = 'images' in question && Array.isArray(question.images);
      const sent = isBatch ? { ...question, images: await Promise.all(question.images.map(sendable)) } : question;
      const answered = new Promise<Answer>((resolve) => {
        worker.onmessage = ({ data }) => resolve(data);
      });
      worker.postMessage(
        sent,
        isBatch && 'images' in sent ? sent.images.filter((image) => image instanceof ImageBitmap) : [],
      );
      return Promise.race([failed, answered]);
    },
    end: () => worker.terminate(),
  };
}

export async function load(options: Options = {}): Promise<Packaged<Image>> {
  // Not a literal, so that bundlers leave it alone.
  if (typeof Worker === 'undefined')
    return (await import(/* @vite-ignore */ import.meta.url.replace(/[^/]*$/, 'node.js'))).load(options);
  const { weights = new URL('./model.safetensors', import.meta.url) } = options;
  return connect(lineTo(new InlineWorker()), new URL(weights, location.href).href);
}
