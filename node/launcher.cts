#!/usr/bin/env node
// CommonJS, because loading an ES module starts libuv's pool, whose size is fixed from then on. sharp decodes there.
import modules = require('node:module');
import os = require('node:os');

process.env.UV_THREADPOOL_SIZE ??= String(Math.max(4, os.availableParallelism() + 2));
// Node 22.8 and later.
(modules as { enableCompileCache?(): unknown }).enableCompileCache?.();
void import('./main.js');
