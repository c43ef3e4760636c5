import type { Endpoint } from 'comlink';
import type { NodeEndpoint } from 'comlink/dist/umd/node-adapter.js';
import { require } from '../system/package.ts';

/** comlink's adapter is CommonJS, typed as if it were an ES module. */
export const nodeEndpoint: (
  port: Omit<NodeEndpoint, 'postMessage'>,
) => Endpoint = require('comlink/dist/umd/node-adapter.js');
