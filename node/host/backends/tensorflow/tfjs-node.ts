// Loads tfjs-node-gpu's kernels from the folder where setup built its binding.

import { readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import util from 'node:util';
import { compileFunction } from 'node:vm';
import type { KernelBackend } from '@tensorflow/tfjs-core';
import { require } from '../../system/package.ts';
import type { Binding } from './binding.ts';
import { BINDING_PACKAGE, bindingFolder, type Runtime } from './runtime.ts';

const SUBSTITUTES: Readonly<Record<string, object>> = {
  // Node 23 removed these two, and Node 22 warns of them.
  util: {
    ...util,
    isArray: Array.isArray,
    isNullOrUndefined: (value: unknown) => value === null || value === undefined,
  },
  // Only TensorBoard needs it, and it needs a package that is not installed.
  './proto/api_pb': {},
};

/** Node's `require` would look for tfjs beside that folder. This one gives the package ours. */
function loadModule(file: string, loaded: Map<string, object>): object {
  const known = loaded.get(file);
  if (known) return known;
  const exports = {};
  loaded.set(file, exports);
  const requireFrom = (name: string): object =>
    SUBSTITUTES[name] ?? (name.startsWith('.') ? loadModule(createRequire(file).resolve(name), loaded) : require(name));
  compileFunction(readFileSync(file, 'utf8'), ['exports', 'require'], { filename: file })(exports, requireFrom);
  return exports;
}

/** Registers the kernels under the name `tensorflow`, and gives the back end that they run on. */
export function loadTfjsNode(runtime: Runtime, binding: Binding): KernelBackend {
  // Its index.js is passed over: that looks for the binding through node-pre-gyp, and adds file and progress helpers.
  const folder = realpathSync(join(bindingFolder(runtime), 'dist'));
  const loaded = new Map<string, object>();
  loadModule(join(folder, 'register_all_kernels.js'), loaded);
  const { NodeJSKernelBackend } = loadModule(join(folder, 'nodejs_kernel_backend.js'), loaded) as {
    NodeJSKernelBackend: new (binding: Binding, packageName: string) => KernelBackend;
  };
  return new NodeJSKernelBackend(binding, BINDING_PACKAGE);
}
