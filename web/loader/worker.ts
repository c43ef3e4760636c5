import { expose, transfer, wrap } from 'comlink';
import { type Batch, type BatchRequest, makeBatch } from '../../src/data/batches.ts';
import { causeOf } from '../data/failures.ts';
import type { Source } from '../data/source.ts';
import { keepUserErrors } from '../errors.ts';
import { decodePicture } from './decode.ts';

/** Each file is a round trip to the page, so the next few are asked for while one is decoded. */
const FILES_AHEAD = 4;

let source: Source;

const loader = {
  connect(port: MessagePort): void {
    source = wrap<Source>(port);
  },

  async load(request: BatchRequest): Promise<Batch> {
    const upcoming = request.items.map(({ file }) => file);
    const asked: Promise<Blob | Error>[] = [];
    // `makeBatch` reads the items in order.
    const batch = await makeBatch(request, async () => {
      for (const file of upcoming.splice(0, FILES_AHEAD - asked.length)) {
        asked.push(source.blob(file).catch((error: unknown) => new Error(causeOf(error, file))));
      }
      const blob = await asked.shift()!;
      if (blob instanceof Error) throw blob;
      return decodePicture(blob);
    });
    return transfer(batch, [batch.pixels.buffer as ArrayBuffer]);
  },
};

export type LoaderWorker = typeof loader;

keepUserErrors();
expose(loader);
