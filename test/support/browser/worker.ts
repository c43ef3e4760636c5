// Holds one back end and the sets compiled on it.

import { expose } from 'comlink';
import { WAYS } from './ways.ts';

const opened = {};
const sets = [];

const METHODS = {
  async open(way, options) {
    opened.backend = await WAYS[way](options);
    return { name: opened.backend.name, device: opened.backend.device };
  },
  async compile(set, options) {
    const compiled = await opened.backend.compile(set, options);
    const { isQueued, kernels, deviceBytes } = compiled;
    return { id: sets.push(compiled) - 1, isQueued, kernels, deviceBytes };
  },
  call: (id, method, args) => sets[id][method](...args),
};

// An error's class would be lost on the way, so it travels as a name.
expose(async (method, args) => {
  try {
    return { value: await METHODS[method](...args) };
  } catch (error) {
    return { failure: { kind: error.constructor.name, code: error.code, message: error.message, stack: error.stack } };
  }
});
