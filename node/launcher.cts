#!/usr/bin/env node
// CommonJS, because loading an ES module starts libuv's pool, whose size is fixed from then on. sharp decodes there.
import os = require('node:os');

process.env.UV_THREADPOOL_SIZE ??= String(Math.max(4, os.availableParallelism() + 2));
void import('./main.js');
