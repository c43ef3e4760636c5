import { parentPort } from 'node:worker_threads';
import { expose, transfer } from 'comlink';
import { type Batch, type BatchRequest, makeBatch } from '../../src/data/batches.ts';
import { readPicture } from './decode.ts';
import { nodeEndpoint } from './endpoint.ts';

async function load(request: BatchRequest): Promise<Batch> {
  const batch = await makeBatch(request, readPicture);
  return transfer(batch, [batch.pixels.buffer as ArrayBuffer]);
}

expose(load, nodeEndpoint(parentPort!));
