import { describeProgram } from '../../../src/train/programs/program-names.ts';
import { terminal } from '../../cli/terminal/terminal.ts';

/** The first run blocks the thread, so no bar can move meanwhile. */
export function explainWait(program: string, cause: 'xla' | 'cudnn'): void {
  const work = describeProgram(program);
  if (!work) return;
  terminal.note(
    cause === 'xla'
      ? `XLA is compiling ${work}, once. A large model takes minutes; --no-xla starts sooner.`
      : `cuDNN is timing its algorithms for ${work}, once, to take the fastest.`,
  );
}
