import { createHash } from 'node:crypto';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import type { TuningCache } from '../../../../src/backends/webgpu/backend.ts';
import { messageOf } from '../../../../src/util/errors.ts';
import { tandemCache } from '../../system/cache.ts';
import { replaceFile, toJson } from '../../system/files.ts';
import { PACKAGE } from '../../system/package.ts';
import { report } from '../../system/report.ts';

const fileSchema = z.object({ variants: z.record(z.string(), z.string()) });

/** One file for each adapter, driver and version of Tandem. A damaged one costs only the time to tune again. */
export function tuningCache(adapter: string): TuningCache {
  const digest = createHash('sha256').update(`${PACKAGE.version} ${adapter}`).digest('hex');
  const file = join(tandemCache(), 'kernels', `${digest.slice(0, 16)}.json`);
  return {
    read: () =>
      readFile(file, 'utf8')
        .then((text) => fileSchema.parse(JSON.parse(text)).variants)
        .catch(() => ({})),
    write: (variants) =>
      mkdir(dirname(file), { recursive: true })
        .then(() => replaceFile(file, toJson({ adapter, variants })))
        .catch((error) => report.warn(`The tuned kernels cannot be kept for later runs: ${messageOf(error)}`)),
  };
}
