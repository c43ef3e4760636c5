// A request as Node's front ends make it, and the host that goes with it.

import { fromSnapshot } from '../../src/compat/resume-snapshot.ts';
import type { Host } from '../../src/session/host.ts';
import type { Request } from '../../src/session/request.ts';
import { AUTO } from '../../src/session/request.ts';
import { UserError } from '../../src/util/errors.ts';
import { option, say } from '../../src/util/wording.ts';
import { pictureFiles } from './data/image-files.ts';
import { dataHost } from './host.ts';
import type { Devices, Hardware } from './mpi/device.ts';
import { devicesOf } from './mpi/device.ts';
import type { Job } from './mpi/job.ts';
import { NO_JOB } from './mpi/job.ts';
import type { DestinationOptions } from './run/destination.ts';
import { findResumable } from './run/resumable.ts';
import { FolderStore } from './run/store.ts';
import { isCached } from './weights/hub.ts';

export interface NodeRequest extends Request, DestinationOptions, Hardware {}

/** What `resume` names may be another program's file, which the session is told of in its own terms. */
export async function nodeSession(
  given: NodeRequest,
  job: Job = NO_JOB,
): Promise<{ request: Request; host: Devices & Host }> {
  const store = new FolderStore(given, job);
  const host = {
    ...dataHost,
    ranks: job.ranks,
    store,
    ...devicesOf(job, given),
    findImages: (folder: string) => pictureFiles([folder]),
    hasWeights: isCached,
  };
  if (given.resume === undefined || given.resume === AUTO || job.ranks.rank > 0) return { request: given, host };
  const { kind, file } = await findResumable(given.resume);
  if (kind === 'Gluon') {
    throw new UserError(
      'cannot-resume',
      say`${file} holds Gluon's weights alone. Go on from it with ${option('init')} and ${option('startEpoch')}.`,
    );
  }
  if (kind === 'Tandem') return { request: given, host };
  return { request: fromSnapshot(given, file, host, (log) => (store.chainerLog = log)), host };
}
