// Stands in for the training worker.

import { expose } from 'comlink';
import { readDataset } from '../../../../src/data/formats.ts';
import { UserError } from '../../../../src/util/errors.ts';
import { filesOf } from '../../../../web/host/data/files.ts';
import { keepUserErrors } from '../../../../web/host/errors.ts';
import { openHubWeights } from '../../../../web/host/hub.ts';
import { decodePicture } from '../../../../web/host/loader/decode.ts';
import { createLoader } from '../../../../web/host/loader/pool.ts';
import { spelledOut } from '../../../support/samples.ts';

const base64 = (bytes) => bytes.toBase64?.() ?? btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''));

keepUserErrors();
expose({
  readDataset: (source, root) => readDataset(filesOf(source), root).then(spelledOut),
  read: async (source, path, range) => base64(await filesOf(source).read(path, range)),
  async decode(blob) {
    const { width, height, data, stored } = await decodePicture(blob);
    return { width, height, data: base64(data), first: stored && [...stored.values.subarray(0, 4)] };
  },
  async load(source, requests, { closesEarly = false } = {}) {
    const loader = createLoader(source, 2);
    try {
      const batches = Promise.all(requests.map((request) => loader.load(request)));
      if (closesEarly) loader.close();
      return await batches;
    } finally {
      loader.close();
    }
  },
  async openHub(id, endpoint, { aborts = false } = {}) {
    const shares = [];
    const controller = new AbortController();
    const onProgress = (_, share) => {
      shares.push(share);
      if (aborts && share > 0) controller.abort();
    };
    const { model, classes, tensors } = await openHubWeights(id, { endpoint, onProgress, signal: controller.signal });
    return { model, classes, tensors: [...tensors.keys()], shares };
  },
  fail(code) {
    throw code ? new UserError(code, 'Put it right.') : new RangeError('a fault');
  },
});
