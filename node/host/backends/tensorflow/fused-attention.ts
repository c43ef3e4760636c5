// Whether a card's graphs may call cuDNN's attention. It is tried once, before the first program that would.

import { checkAttention } from '../../../../src/backends/attention-check.ts';
import type { Backend } from '../../../../src/backends/backend.ts';
import { suitsFusedAttention } from '../../../../src/backends/tensorflow/attention.ts';
import type { HalfType } from '../../../../src/backends/tensorflow/graph-def.ts';
import type { ProgramSet } from '../../../../src/graph/program.ts';
import { messageOf } from '../../../../src/util/errors.ts';
import { report } from '../../system/report.ts';
import { XlaRefusal } from './xla.ts';

/** `fusing` compiles with it. */
export function attentionTrial(
  fusing: Pick<Backend, 'compile'>,
  half: HalfType,
): (set: ProgramSet) => Promise<boolean> {
  const refuse = (error: unknown): false => {
    const reason = (error instanceof XlaRefusal ? error.reason : messageOf(error)).split('\n')[0];
    report.warn(`Going on without cuDNN's fused attention, which fails its check (${reason}). That is slower.`);
    return false;
  };
  let verdict: Promise<boolean> | undefined;
  return async ({ programs, precision }) => {
    if (!Object.values(programs).some((program) => suitsFusedAttention(program, precision, half))) return false;
    verdict ??= checkAttention(fusing).then(() => true, refuse);
    return verdict;
  };
}
