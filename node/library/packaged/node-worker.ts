import { readFile } from 'node:fs/promises';
import { parentPort } from 'node:worker_threads';
import { answerer, packagedClassifier } from '../../../src/library/packaged.ts';
import { openWasmFrom } from '../../host/backends/wasm-threads.ts';
import { PICTURES } from '../pictures.ts';

const answer = answerer(PICTURES, (weights: string) =>
  Promise.all([openWasmFrom(import.meta.dirname), readFile(weights).then(packagedClassifier)]),
);

parentPort!.on('message', async (question) => parentPort!.postMessage(await answer(question)));
