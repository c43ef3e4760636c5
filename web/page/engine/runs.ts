// Runs and their checkpoints. What the browser's storage refuses stays in memory, where it can still be downloaded.

import { type Checkpoint, type Description, decodeCheckpoint } from '../../../src/checkpoint/checkpoint.ts';
import { UserError } from '../../../src/util/errors.ts';
import { type CheckpointName, database, type RunRecord } from '../../host/database.ts';

export interface ListedRun extends RunRecord {
  /** Its latest checkpoint is only in this tab's memory. */
  readonly isUnsaved: boolean;
  /** Some tab is training it. */
  readonly isLocked: boolean;
}

export type RunIdentity = Pick<RunRecord, 'id' | 'name' | 'origin' | 'unreadable' | 'corrections'>;

type Blobs = Partial<Record<CheckpointName, Blob>>;

const unsaved = new Map<string, { record: RunRecord; blobs: Blobs }>();

const lockName = (id: string): string => `tandem run ${id}`;

/** Locks are offered only to secure pages, and go with their tab. */
export async function holdingRun<Result>(id: string, work: () => Promise<Result>): Promise<Result> {
  return navigator.locks.request(lockName(id), { ifAvailable: true }, (lock) => {
    if (lock) return work();
    throw new UserError('in-use', 'Another tab is training this run. Stop it there, or close that tab.');
  });
}

export async function listRuns(): Promise<ListedRun[]> {
  const stored = await database().then(
    (opened) => opened.getAll('runs'),
    // A browser that offers no storage has no earlier runs, and the first save warns of it.
    () => [],
  );
  const records = new Map(
    [...stored, ...[...unsaved.values()].map(({ record }) => record)].map((run) => [run.id, run]),
  );
  const { held = [] } = await navigator.locks.query();
  return [...records.values()]
    .map((run) => ({
      ...run,
      isUnsaved: unsaved.has(run.id),
      isLocked: held.some(({ name }) => name === lockName(run.id)),
    }))
    .sort((a, b) => b.savedAt - a.savedAt);
}

export async function findRun(id: string): Promise<ListedRun> {
  const run = (await listRuns()).find((each) => each.id === id);
  if (!run) throw new UserError('not-found', 'This run has been deleted. Choose another, or start a new one.');
  return run;
}

/** The record and the checkpoint go in one transaction, so a crash leaves the earlier pair whole. */
export async function saveCheckpoint(identity: RunIdentity, bytes: Uint8Array): Promise<void> {
  const { model, classes, preprocessing, training } = decodeCheckpoint(bytes, identity.name) as Checkpoint &
    Description;
  const name = training ? 'last' : 'best';
  const earlier = (await listRuns()).find(({ id }) => id === identity.id);
  const record: RunRecord = {
    ...identity,
    // It may have been renamed meanwhile.
    name: earlier?.name ?? identity.name,
    ...{ model, classes, preprocessing, training: training ?? earlier?.training },
    savedAt: Date.now(),
    checkpoints: [...new Set([...(earlier?.checkpoints ?? []), name] as const)],
  };
  const blobs = { ...unsaved.get(record.id)?.blobs, [name]: new Blob([bytes as Uint8Array<ArrayBuffer>]) };
  await tryStoring(record, blobs);
}

async function tryStoring(record: RunRecord, blobs: Blobs): Promise<void> {
  try {
    const transaction = (await database()).transaction(['runs', 'checkpoints'], 'readwrite');
    const puts = Object.entries(blobs).map(([each, blob]) =>
      transaction.objectStore('checkpoints').put(blob, [record.id, each as CheckpointName]),
    );
    await Promise.all([...puts, transaction.objectStore('runs').put(record), transaction.done]);
    unsaved.delete(record.id);
  } catch {
    unsaved.set(record.id, { record, blobs });
  }
}

export async function renameRun(id: string, name: string): Promise<void> {
  const inMemory = unsaved.get(id);
  if (inMemory) return void unsaved.set(id, { ...inMemory, record: { ...inMemory.record, name } });
  const transaction = (await database()).transaction('runs', 'readwrite');
  const record = await transaction.store.get(id);
  await Promise.all([record && transaction.store.put({ ...record, name }), transaction.done]);
}

export async function checkpointBlob(id: string, name: CheckpointName): Promise<Blob> {
  const blob = unsaved.get(id)?.blobs[name] ?? (await (await database()).get('checkpoints', [id, name]));
  if (!blob)
    throw new UserError(
      'not-found',
      "This run's checkpoint is no longer in the browser's storage. Open a downloaded copy.",
    );
  return blob;
}

export async function readCheckpoint(blob: Blob, source: string): Promise<Checkpoint> {
  return decodeCheckpoint(new Uint8Array(await blob.arrayBuffer()), source);
}

/** The best epoch's, where the run has finished one here. */
export async function bestWeights({ id, name, checkpoints }: RunRecord): Promise<Checkpoint & Description> {
  const blob = await checkpointBlob(id, checkpoints.includes('best') ? 'best' : 'last');
  return (await readCheckpoint(blob, name)) as Checkpoint & Description;
}

export function deleteRun(id: string): Promise<void> {
  return holdingRun(id, async () => {
    unsaved.delete(id);
    const transaction = (await database()).transaction(['runs', 'checkpoints'], 'readwrite');
    const deletions = (['last', 'best'] as const).map((name) =>
      transaction.objectStore('checkpoints').delete([id, name]),
    );
    await Promise.all([...deletions, transaction.objectStore('runs').delete(id), transaction.done]);
    for (const { record, blobs } of [...unsaved.values()]) await tryStoring(record, blobs);
  });
}
