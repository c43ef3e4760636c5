// Stand-ins for NVIDIA's libraries, compiled for the test.

import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import { scratch } from './scratch.ts';

export function stubLibrary(folder, name, source, ...flags) {
  mkdirSync(folder, { recursive: true });
  const output = ['-shared', '-fPIC', `-Wl,-soname,${name}`, '-o', join(folder, name)];
  execFileSync(process.env.CXX || 'g++', ['-std=c++17', '-x', 'c++', '-', '-x', 'none', ...output, ...flags], {
    input: source,
  });
  return join(folder, name);
}

/** A card's number is its compute capability, as 86 for 8.6. STUB_CUDA is the driver's CUDA. */
const DRIVER = `
  #include <cstdio>
  #include <cstdlib>
  #include <cstring>
  static const char* from(int ordinal) {
    const char* list = getenv("CUDA_VISIBLE_DEVICES");
    while (list && ordinal-- > 0) if ((list = strchr(list, ','))) list++;
    return list;
  }
  extern "C" {
    int cuInit(unsigned) { return 0; }
    int cuDriverGetVersion(int* version) { *version = atoi(getenv("STUB_CUDA") ?: "12090"); return 0; }
    int cuDeviceGetCount(int* count) { for (*count = 0; from(*count);) ++*count; return 0; }
    int cuDeviceGet(int* device, int ordinal) { *device = atoi(from(ordinal)); return 0; }
    int cuDeviceGetName(char* name, int, int device) { sprintf(name, "sm_%d", device); return 0; }
    int cuDeviceGetAttribute(int* value, int which, int device) {
      *value = which == 75 ? device / 10 : which == 76 ? device % 10 : -1;
      return 0;
    }
  }`;

const held = [];

/** Once loaded, it is found by its name. */
export function loadStubDriver() {
  held.push(koffi.load(stubLibrary(scratch(), 'libcuda.so.1', DRIVER)));
}
