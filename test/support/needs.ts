import { beforeEach, describe, inject } from 'vitest';

/** With TANDEM_TEST_THOROUGH, no test is left out for its cost, and property tests draw ten times the cases. */
export const IS_THOROUGH = Boolean(process.env.TANDEM_TEST_THOROUGH);

/**
 * A suite that is skipped, with the reason in its name, where one of these is missing: 'tensorflow', 'data', 'weights',
 * 'webgpu' (an adapter for Dawn), 'f16' (shader-f16 on that adapter), 'browser' (Chromium), 'firefox',
 * 'mpi' (Open MPI), 'mpich', 'namespaces' (the right to make hosts of network namespaces), 'clang', 'naga',
 * 'nvidia' (NCCL's and CUDA's wheels), 'eager' (only the portable benchmark goes without), 'thorough' (the setting above).
 */
export function describeWith(needs, name, body) {
  const missing = { ...inject('missing'), thorough: !IS_THOROUGH && 'TANDEM_TEST_THOROUGH is not set' };
  const reason = needs.map((need) => missing[need]).find(Boolean);
  return reason ? describe.skip(`${name} (skipped: ${reason})`, body) : describe(name, body);
}

/** Skips the suite's tests that have no tag of `only`, or one of `except`, or the tag 'thorough'. */
export function skipForCost({ only, except = [] } = {}) {
  if (IS_THOROUGH) return;
  beforeEach(({ task: { tags }, skip }) => {
    const barred = ['thorough', ...except].find((tag) => tags.includes(tag));
    const isUnlisted = only && !only.some((tag) => tags.includes(tag));
    const reason = barred ? `tagged ${barred}` : isUnlisted && `not tagged ${only.join(' or ')}`;
    if (reason) skip(`${reason}, and TANDEM_TEST_THOROUGH is not set`);
  });
}

/** From each tag's list of cases, which must be among `names`, makes a function that gives a case's test options. */
export function tagCases(names, lists) {
  const unknown = Object.values(lists)
    .flat()
    .filter((name) => !names.includes(name));
  if (unknown.length > 0) throw new Error(`There is no case to tag named: ${unknown.join('; ')}`);
  return (name) => ({ tags: Object.keys(lists).filter((tag) => lists[tag].includes(name)) });
}
