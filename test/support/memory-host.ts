// A host without a process, a disk or a browser. It trains on wasm.

import { openWasm } from '../../node/host/backends/wasm.ts';
import { decodePicture } from '../../node/host/loader/decode.ts';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { decodeWeights } from '../../src/checkpoint/open.ts';
import { makeBatch } from '../../src/data/batches/batches.ts';
import { readDataset } from '../../src/data/formats.ts';
import { picturesUnder } from '../../src/data/layouts/class-folders.ts';
import { readEncoded } from '../../src/data/ranges.ts';
import { plan } from '../../src/session/plan.ts';
import { run } from '../../src/session/run.ts';
import { ALONE } from '../../src/train/distributed/ranks.ts';
import { Reporter } from '../../src/util/messages.ts';
import { memoryFiles } from './memory-files.ts';

const opened = {};

/** `contents` are by path. `saved` gets the checkpoints, `messages` the notes and warnings, and `reads` the data sets. */
export function memoryHost(contents, threads = 1) {
  const backend = () => (opened[threads] ??= openWasm(threads));
  const files = memoryFiles(contents, '');
  const [saved, messages, reads] = [{}, [], []];
  const openWeights = async (name, choice) => decodeWeights(await files.read(name), name, choice);
  const output = async () => ({
    open: async () => ({ save: async (name, bytes) => Object.assign(saved, { [name]: bytes }) }),
  });
  const readPicture = async (file) => decodePicture(await files.read(file));
  const load = (request) => makeBatch(request, readPicture);
  return {
    ...{ saved, messages, reads, openWeights, readPicture, read: files.read, ranks: ALONE },
    report: new Reporter((message) => message.type !== 'progress' && messages.push(message)),
    exists: (name) => Object.keys(contents).some((path) => `${path}/`.startsWith(`${name}/`)),
    store: { find: (name) => openWeights(name, {}), forNew: output, forResumed: output },
    openData: (name, options) => reads.push(name) && readDataset(files, name, options),
    imageBytes: (file) => readEncoded(files, file),
    findImages: async (folder) => (await picturesUnder(files, folder, folder)).pictures,
    lasting: (names) => names,
    hasWeights: async (id) => id in contents,
    // With so little memory, the plan has only its smallest backbone.
    openMachine: async () => ({ backend: await backend(), isGpu: false, workers: 0, precision: 'fp32', memory: 0 }),
    async openDevice() {
      return {
        backend: await backend(),
        description: 'wasm',
        workers: 0,
        openLoader: () => ({ capacity: 0, load, close() {} }),
      };
    },
  };
}

/** Gives the plan, the events and the `last` checkpoint, or the `error`; and all that the host has kept. */
export async function trainInMemory(contents, request, control, threads) {
  const host = memoryHost(contents, threads);
  const events = [];
  try {
    const prepared = await plan(request, host);
    for await (const event of run(prepared, host, control)) events.push(event);
    return { ...host, events, plan: prepared.plan, last: decodeCheckpoint(host.saved.last, 'last') };
  } catch (error) {
    if (!error.code) throw error;
    return { ...host, events, error };
  }
}
