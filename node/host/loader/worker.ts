// A loader thread. It answers each job, in order, with the gaps that it left. Any error ends it, and so the run.

import { on } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import { drawPictures } from '../../../src/data/batches/batches.ts';
import { pictureReader } from './decode.ts';
import { keepingDecoded } from './decoded.ts';
import { drawingOf, type Job, takeItems } from './job.ts';

const reader = keepingDecoded(pictureReader(), workerData);

for await (const [job] of on(parentPort!, 'message') as AsyncIterable<[Job]>) {
  parentPort!.postMessage(await drawPictures(drawingOf(job), job.transform, takeItems(job), reader));
}
