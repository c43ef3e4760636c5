import { describeProgram } from '../../../src/train/programs/program-names.ts';
import { option, say } from '../../../src/util/wording.ts';
import { report } from '../system/report.ts';

/** The first run blocks the thread, so no bar can move meanwhile. */
export function explainWait(program: string, cause: 'xla' | 'cudnn'): void {
  const work = describeProgram(program);
  if (!work) return;
  report.note(
    cause === 'xla'
      ? say`XLA is compiling ${work}, once. A large model takes minutes; ${option('xla', false)} starts sooner.`
      : `cuDNN is timing its algorithms for ${work}, once, to take the fastest.`,
  );
}
