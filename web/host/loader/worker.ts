import { expose, transfer, wrap } from 'comlink';
import { type Batch, type BatchRequest, makeBatch } from '../../../src/data/batches/batches.ts';
import { pictureContent } from '../data/files.ts';
import type { Source } from '../data/source.ts';
import { keepUserErrors } from '../errors.ts';
import { decodeContent } from './decode.ts';

/** Each file is a round trip to the page, so the next few are asked for while one is decoded. */
const FILES_AHEAD = 4;

let source: Source;

/** A failure is returned, since it may come before anything waits for it. */
const read = (file: string): Promise<ArrayBuffer | Error> =>
  pictureContent(source, file).catch((error: Error) => error);

const loader = {
  connect(port: MessagePort): void {
    source = wrap<Source>(port);
  },

  async load(request: BatchRequest): Promise<Batch> {
    const upcoming = request.items.map(({ file }) => file);
    const asked: Promise<ArrayBuffer | Error>[] = [];
    // `makeBatch` reads the items in order.
    const batch = await makeBatch(request, async () => {
      asked.push(...upcoming.splice(0, FILES_AHEAD - asked.length).map(read));
      const content = await asked.shift()!;
      if (content instanceof Error) throw content;
      return decodeContent(content);
    });
    return transfer(batch, [batch.pixels.buffer as ArrayBuffer]);
  },
};

export type LoaderWorker = typeof loader;

keepUserErrors();
expose(loader);
