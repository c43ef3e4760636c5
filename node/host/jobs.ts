// The host of work that is one pass over some images: scoring, embedding and auditing.

import type { Precision } from '../../src/graph/program.ts';
import { deviceInWords, type JobHost } from '../../src/session/host.ts';
import { say } from '../../src/util/wording.ts';
import type { OpenBackend } from './backends/choose.ts';
import { dataHost } from './host.ts';
import { withLoader } from './loader/threads.ts';

export function jobHost(open: (precision?: Precision) => Promise<OpenBackend>): JobHost {
  return {
    ...dataHost,
    async withEngine(precision, work) {
      const opened = await open(precision);
      dataHost.report.note(say`On ${deviceInWords(opened)}`);
      return withLoader(opened.workers, (loader) => work({ ...opened, loader }));
    },
  };
}
