// Stands in for the training page: holds the sources, and lends them to a worker.

import { proxy, wrap } from 'comlink';
import { UserError } from '../../../../src/util/errors.ts';
import * as handmade from '../../../../web/host/data/handmade.ts';
import * as open from '../../../../web/host/data/open.ts';
import { keepUserErrors } from '../../../../web/host/errors.ts';

keepUserErrors();
const worker = wrap(new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' }));
const progress = [];

Object.assign(globalThis, open, handmade, {
  worker,
  proxy,
  progress,
  onProgress: (activity, share) => progress.push([activity, share]),
  datasetOf: ({ source, origin }) => worker.readDataset(proxy(source), origin.root),
  /** The message of the `UserError` with which a promise fails. */
  refusal: (promise) =>
    promise.then(
      () => 'no failure',
      (error) => (error instanceof UserError ? error.message : `not a UserError: ${error}`),
    ),
});

addEventListener('dragover', (event) => event.preventDefault());
addEventListener('drop', (event) => {
  event.preventDefault();
  globalThis.opening = open.openDrop(event.dataTransfer, globalThis.onProgress);
});
addEventListener('change', (event) => {
  globalThis.opening = open.openFiles(event.target.files, globalThis.onProgress);
});
