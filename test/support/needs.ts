import { describe, inject } from 'vitest';

/** With TANDEM_TEST_THOROUGH, no test is left out for its cost, and property tests draw ten times the cases. */
export const IS_THOROUGH = Boolean(process.env.TANDEM_TEST_THOROUGH);

/**
 * A suite that is skipped, with the reason in its name, where one of these is missing: 'tensorflow', 'data', 'weights',
 * 'webgpu' (an adapter for Dawn), 'f16' (shader-f16 on that adapter), 'browser' (Chromium), 'firefox',
 * 'mpi' (Open MPI), 'mpich', 'namespaces' (the right to make hosts of network namespaces), 'clang', 'naga',
 * 'nvidia' (NCCL's and CUDA's wheels), 'thorough' (the setting above).
 */
export function describeWith(needs, name, body) {
  const missing = { ...inject('missing'), thorough: !IS_THOROUGH && 'TANDEM_TEST_THOROUGH is not set' };
  const reason = needs.map((need) => missing[need]).find(Boolean);
  return reason ? describe.skip(`${name} (skipped: ${reason})`, body) : describe(name, body);
}
