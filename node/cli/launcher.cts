#!/usr/bin/env node
// CommonJS, because loading an ES module starts libuv's pool, whose size is fixed from then on. sharp decodes there.
import fs = require('node:fs');
import modules = require('node:module');
import os = require('node:os');

/** The build keeps what the command printed for these, since defining every flag takes as long as starting Node. */
const printed = /^--(help|version)$/.exec(process.argv.slice(2).join(' '));
const kept = printed && `${__dirname}/${printed[1]}.txt`;

if (kept && fs.existsSync(kept)) console.log(fs.readFileSync(kept, 'utf8').trimEnd());
else {
  process.env.UV_THREADPOOL_SIZE ??= String(Math.max(4, os.availableParallelism() + 2));
  // Node 22.8 and later.
  (modules as { enableCompileCache?(): unknown }).enableCompileCache?.();
  void import('./main.js');
}
