import { parentPort } from 'node:worker_threads';
import { expose } from 'comlink';
import { nodeEndpoint } from '../host/loader/endpoint.ts';
import { writeShard } from './shard.ts';

expose(writeShard, nodeEndpoint(parentPort!));
