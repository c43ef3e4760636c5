// A large data set's finished index, kept with all that its reader was told by the disk. It holds for as long as the
// disk would answer the same.

import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import type { DataFiles } from '../../../src/data/data-files.ts';
import type { DataOptions, Dataset } from '../../../src/data/dataset.ts';
import type { ByteRange, Entry, Files } from '../../../src/data/files.ts';
import { Samples, type StoredSamples } from '../../../src/data/samples.ts';
import { inLanes } from '../../../src/data/shards/lanes.ts';
import { messageOf } from '../../../src/util/errors.ts';
import { KeptFile } from '../system/kept-file.ts';
import { FolderCache, LEAST_NAMES, stampOf } from './folder-cache.ts';
import { dataFiles } from './records.ts';

/** What may be asked for again. Past that, it takes as long as reading anew. */
const MOST_ASKED = { questions: 10_000, entries: 200_000 };

/** Another build of Tandem may read the same files otherwise. */
const BUILD = [import.meta.url, statSync(new URL(import.meta.url)).ctimeMs, process.versions.v8];

type Question = readonly ['list', folder: string] | readonly ['read', path: string, range?: ByteRange];
type Answer = Entry[] | Uint8Array;

interface Kept {
  /** Of the folders that hold only plain files. */
  readonly stamps: readonly (readonly [folder: string, stamp: string])[];
  /** The other questions, each with a digest of its answer. */
  readonly answers: readonly (readonly [Question, string])[];
  readonly dataset: Omit<Dataset, 'train' | 'val'> & Record<'train' | 'val', StoredSamples>;
}

function ask(files: Files, [method, path, range]: Question): Promise<Answer> {
  return method === 'list' ? files.list(path) : files.read(path, range);
}

/** A failure is an answer too. */
function digestOf(answer: Promise<Answer>): Promise<string> {
  const hashed = (given: Answer): string =>
    createHash('sha256')
      .update(given instanceof Uint8Array ? given : JSON.stringify(given))
      .digest('base64');
  return answer.then(hashed, messageOf);
}

async function stillHolds({ stamps, answers }: Kept, files: Files): Promise<boolean> {
  let isSame = true;
  await inLanes(stamps, async ([folder, stamp]) => {
    if (isSame && (await stampOf(folder)) !== stamp) isSame = false;
  });
  for (const [question, digest] of answers) isSame &&= (await digestOf(ask(files, question))) === digest;
  return isSame;
}

/** Notes what a reader asks. */
class Witness implements DataFiles {
  /** Undefined once there is something that cannot be vouched for. */
  answers: Map<string, [Question, string]> | undefined = new Map();
  private entries = 0;

  constructor(
    private readonly files: Files,
    private readonly folders: FolderCache,
  ) {}

  list = (folder: string): Promise<Entry[]> => this.noting(['list', folder], this.files.list(folder));
  read: Files['read'] = (path, range) => this.noting(['read', path, range], this.files.read(path, range));
  // Their scans are kept by themselves.
  records: DataFiles['records'] = (path) => this.unnoted(dataFiles.records(path));
  tars: DataFiles['tars'] = (set) => this.unnoted(dataFiles.tars(set));

  private unnoted<Result>(result: Result): Result {
    this.answers = undefined;
    return result;
  }

  private async noting<Given extends Answer>(question: Question, answer: Promise<Given>): Promise<Given> {
    const given = await answer.catch(() => undefined);
    const [{ answers }, [method, path], key] = [this, question, JSON.stringify(question)];
    if (!answers || answers.has(key) || (method === 'list' && this.folders.plain.has(path))) return answer;
    if (Array.isArray(given)) this.entries += given.length;
    if (answers.size >= MOST_ASKED.questions || this.entries > MOST_ASKED.entries) return this.unnoted(answer);
    answers.set(key, [question, await digestOf(answer)]);
    return answer;
  }
}

/** What `read` gave last time for the data at `path`, if it would give that again. */
export async function withKeptIndex(
  path: string,
  options: DataOptions,
  read: (files: DataFiles) => Promise<Dataset>,
): Promise<Dataset> {
  const folders = await FolderCache.open(path, options.root);
  const files = { read: dataFiles.read, list: folders.list.bind(folders) };
  const file = new KeptFile('indexes', [BUILD, path, resolve(path), options], `index of ${path}`);
  // A pipe can be read only once.
  const isLasting = await stat(path).then(
    (found) => found.isFile() || found.isDirectory(),
    () => false,
  );
  const bytes = isLasting ? await file.read() : undefined;
  const kept: Kept | undefined = bytes && deserialize(bytes);
  if (kept && (await stillHolds(kept, files))) {
    const { train, val, ...rest } = kept.dataset;
    return { ...rest, train: Samples.restore(train), val: Samples.restore(val) };
  }

  const witness = new Witness(files, folders);
  const dataset = await read(witness);
  await folders.save();
  const [{ answers }, { train, val }] = [witness, dataset];
  const stamps = [...folders.plain];
  if (!isLasting || !answers || stamps.length === 0 || train.length + val.length < LEAST_NAMES.inAll) return dataset;
  const stored = { ...dataset, train: train.stored(), val: val.stored() };
  await file.write(serialize({ stamps, answers: [...answers.values()], dataset: stored } satisfies Kept));
  return dataset;
}
