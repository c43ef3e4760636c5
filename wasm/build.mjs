// Compiles module.cc. The results are committed, so that only those who change the kernels need the compiler:
// apt install clang-19 lld-19 wasi-libc libc++-19-dev-wasm32 libclang-rt-19-dev-wasm32

import { execFile } from 'node:child_process';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { digestOfSources } from './digest.mjs';

const folder = import.meta.dirname;
const FLAGS = [
  ...['--target=wasm32-wasi', '-std=c++17', '-O3', '-msimd128', '-matomics', '-mbulk-memory', '-mnontrapping-fptoint'],
  ...['-fno-exceptions', '-fno-rtti', '-fno-c++-static-destructors', '-fno-sized-deallocation', '-fno-math-errno'],
  ...['-fno-strict-aliasing', '-D_LIBCPP_VERBOSE_ABORT(...)=__builtin_trap()', '-nostartfiles', '-nostdlib++'],
  // The C library gives only pure functions, so it need not be made for threads.
  '-Wl,--no-entry,--import-memory,--shared-memory,--no-check-features,--strip-all,--stack-first',
  `-Wl,--initial-memory=${2 ** 21},--max-memory=${2 ** 32},-z,stack-size=${2 ** 20}`,
  '-Wl,--export=__stack_pointer,--export=__wasm_init_tls',
];
const BUILDS = { 'kernels.wasm': [], 'kernels-relaxed.wasm': ['-mrelaxed-simd'] };

await Promise.all(
  Object.entries(BUILDS).map(async ([file, more]) => {
    await promisify(execFile)('clang++-19', [...FLAGS, ...more, 'module.cc', '-o', file], {
      cwd: folder,
    });
    chmodSync(join(folder, file), 0o644);
  }),
);
writeFileSync(join(folder, 'sources.sha256'), digestOfSources());
