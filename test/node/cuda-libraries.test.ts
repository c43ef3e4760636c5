// Which of NVIDIA's libraries a process gets. Stubs load each other as the real ones do.

import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import koffi from 'koffi';
import { beforeAll, expect, test } from 'vitest';
import {
  BINDING_FILE,
  bindingFolder,
  installedRuntime,
  NATIVE_SOURCES,
} from '../../node/host/backends/tensorflow/runtime.ts';
import { stubLibrary } from '../support/driver.ts';
import { describeWith } from '../support/needs.ts';
import { ROOT } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

/** As in cuDNN, the version is that of a part, which is loaded by name. */
function stubCudnn(folder, version) {
  stubLibrary(folder, 'libcudnn_graph.so.9', `extern "C" long PartVersion() { return ${version}; }`);
  const source = `
    #include <dlfcn.h>
    extern "C" long cudnnGetVersion() {
      return ((long (*)())dlsym(dlopen("libcudnn_graph.so.9", RTLD_NOW), "PartVersion"))();
    }`;
  stubLibrary(folder, 'libcudnn.so.9', source, '-ldl', '-Wl,--enable-new-dtags,-rpath,$ORIGIN');
}

describeWith(['tensorflow'], 'cuDNN', () => {
  const [cache, host] = [scratch(), scratch()];
  beforeAll(() => {
    stubCudnn(join(cache, 'nvidia/cudnn/lib'), 92_900);
    stubCudnn(join(cache, 'nvidia/cudnn_older/lib'), 91_002);
    stubCudnn(host, 90_100);
  });

  test.each([
    [[90], 92_900],
    [[75], 92_900],
    [[80, 70], 91_002],
    [[60], 91_002],
  ])("for cards %j is all of version %i, beside the host's own", (capabilities, expected) => {
    const runtime = { libraries: [join(cache, 'tensorflow/libtensorflow_cc.so.2')] };
    const script = `
      const cuda = await import(${JSON.stringify(pathToFileURL(join(ROOT, 'dist/node/host/backends/tensorflow/cuda.js')))});
      cuda.loadCudaLibraries(...${JSON.stringify([runtime, capabilities.map((capability) => ({ capability }))])});
      console.log(JSON.stringify(cuda.cudnnVersion()));`;
    const env = { ...process.env, LD_LIBRARY_PATH: host };
    expect(JSON.parse(execFileSync(process.execPath, ['--input-type=module', '--eval', script], { env }))).toBe(
      expected,
    );
  });
});

describeWith(['tensorflow'], "XLA's choice of PTX", () => {
  const SYMBOL =
    '_ZN3xla3gpu5nvptx50DetermineHighestSupportedPtxVersionFromCudaVersionEN15stream_executor15SemanticVersionEi';
  const TENSORFLOW = `
    struct Version { unsigned major, minor, patch; };
    extern "C" Version ${SYMBOL}(Version cuda, int) { return cuda; }
    extern "C" int CudaAskedAbout(unsigned major, unsigned minor, int card) {
      const Version cuda = ${SYMBOL}({major, minor, 0}, card);
      return 100 * cuda.major + cuda.minor;
    }`;

  test("goes by the installed CUDA for Blackwell, and is TensorFlow's own for earlier cards", () => {
    const folder = scratch();
    const tensorflow = stubLibrary(folder, 'libxla_stub.so', TENSORFLOW, '-O0');
    const linking = ['-Wl,--no-as-needed', tensorflow, '-ldl', '-Xlinker', '-rpath', '-Xlinker', folder];
    const binding = stubLibrary(folder, 'binding.so', '', join(NATIVE_SOURCES, 'ptx_version.cc'), ...linking);
    const asked = koffi.load(binding).func('int CudaAskedAbout(int, int, int)');
    expect([asked(12, 5, 9), asked(12, 5, 10), asked(12, 5, 12), asked(13, 0, 10)]).toEqual([1205, 1209, 1209, 1300]);
  });

  test('is made in the binding', () => {
    const exported = execFileSync('nm', [
      '-D',
      '--defined-only',
      join(bindingFolder(installedRuntime()), BINDING_FILE),
    ]);
    expect(exported.toString()).toContain(SYMBOL);
  });
});
