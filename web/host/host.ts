// The session's host in a browser, where a name is that of a file or a data set that the user has handed over.

import { decodeWeights } from '../../src/checkpoint/open.ts';
import { corrected } from '../../src/data/corrections.ts';
import { readDataset } from '../../src/data/formats.ts';
import { picturesUnder } from '../../src/data/layouts/class-folders.ts';
import { readEncoded } from '../../src/data/ranges.ts';
import type { FileHost, Host, JobHost, Output, Recorder } from '../../src/session/host.ts';
import type { DataRequest, Request } from '../../src/session/request.ts';
import type { ImageHost } from '../../src/session/trained.ts';
import { ALONE } from '../../src/train/distributed/ranks.ts';
import { UserError } from '../../src/util/errors.ts';
import type { Reporter } from '../../src/util/messages.ts';
import { filesOf, pictureContent } from './data/files.ts';
import type { Source } from './data/source.ts';
import type { OpenData } from './data/together.ts';
import { together } from './data/together.ts';
import { describeAdapter, type Hardware, openBackend, suitableBatchSize } from './device.ts';
import { isCached, openHubWeights } from './hub.ts';
import { decodeContent } from './loader/decode.ts';
import { createLoader } from './loader/pool.ts';

const MOST_LOADERS = 8;
/** What a tab can be trusted to get. */
const TAB_BYTES = 2 ** 32;

export function loaderCount(): number {
  return Math.max(1, Math.min(MOST_LOADERS, navigator.hardwareConcurrency - 2));
}

export function fileHostOf(files: readonly (File | undefined)[], report: Reporter, signal?: AbortSignal): FileHost {
  const named = (name: string): File | undefined => files.find((file) => file?.name === name);
  const read = async (name: string): Promise<Uint8Array> => {
    const file = named(name);
    if (file) return new Uint8Array(await file.arrayBuffer());
    throw new UserError('not-found', [
      `${name} has not been given.`,
      { usually: '', page: ' Choose it under Set up.' },
    ]);
  };
  return {
    report,
    exists: (name) => named(name) !== undefined,
    read,
    openWeights: async (name, choice, from = named(name) ? 'file' : 'hub') =>
      from === 'file'
        ? decodeWeights(await read(name), name, choice)
        : openHubWeights(name, { onProgress: report.progress, signal }),
  };
}

export function imageHostOf(source: Source, files: FileHost): FileHost & ImageHost {
  const data = filesOf(source);
  return { ...files, imageBytes: (file) => readEncoded(data, file), lasting: ({ data, val }) => ({ data, val }) };
}

function dataHostOf(
  { source, names }: ReturnType<typeof together>,
  data: OpenData | undefined,
  files: FileHost,
): Omit<JobHost, 'withEngine'> {
  return {
    ...imageHostOf(source, files),
    async openData(name) {
      const own = name === names.data ? data : undefined;
      return corrected(
        own?.dataset ?? (await readDataset(filesOf(source, files.report.progress), name)),
        own?.corrections,
      );
    },
    readPicture: (file) => pictureContent(source, file).then(decodeContent),
  };
}

/** Gives the names of its data, too. */
export function browserJob(
  files: FileHost,
  hardware: Hardware,
  data?: OpenData,
  val?: OpenData,
): { host: JobHost; names: DataRequest } {
  const held = together(data, val);
  const withEngine: JobHost['withEngine'] = async (precision = 'fp32', work) => {
    const [backend, loader] = [await openBackend(hardware), createLoader(held.source, loaderCount())];
    return work({ backend, precision, loader }).finally(() => loader.close());
  };
  return { host: { ...dataHostOf(held, data, files), withEngine }, names: held.names };
}

interface Holdings {
  readonly data?: OpenData;
  readonly val?: OpenData;
  /** Images for a teacher to label. */
  readonly unlabelled?: OpenData;
  readonly files: readonly (File | undefined)[];
  /** A `last` checkpoint. It may have the name of another file. */
  readonly resume?: File;
  readonly hardware: Hardware;
  readonly recorder: Recorder;
  readonly report: Reporter;
  readonly signal: AbortSignal;
}

/** Gives the part of the request that names what it holds, too. */
export function browserSession({
  data,
  val,
  unlabelled,
  files,
  resume,
  hardware,
  recorder,
  report,
  signal,
}: Holdings): {
  host: Host;
  names: DataRequest & Pick<Request, 'resume'>;
} {
  const { source: labelled, names } = together(data, val);
  const { source } = together({ source: labelled, root: '' }, unlabelled);
  const output = async (): Promise<Output> => ({ open: async () => recorder });
  const host: Host = {
    ...dataHostOf({ source, names }, data, fileHostOf(files, report, signal)),
    ranks: ALONE,
    store: {
      find: (name) => fileHostOf([resume], report).openWeights(name, {}, 'file'),
      forNew: output,
      forResumed: output,
    },
    fitBatch: (settings, classes, model) => suitableBatchSize(hardware, settings, classes, model),
    hasWeights: isCached,
    async findImages(folder) {
      if (folder !== unlabelled?.root)
        throw new UserError('not-found', `The unlabelled images of ${folder} have not been given.`);
      return (await picturesUnder(filesOf(source), folder, folder)).pictures;
    },
    async openMachine(precision = 'fp32') {
      const isGpu = hardware.backend === 'webgpu' && (await describeAdapter())?.isSoftware === false;
      return {
        backend: await openBackend({ ...hardware, tune: false }),
        isGpu,
        precision,
        workers: loaderCount(),
        memory: TAB_BYTES,
      };
    },
    async openDevice() {
      const [backend, workers] = [await openBackend(hardware), loaderCount()];
      return { backend, description: backend.device, workers, openLoader: () => createLoader(source, workers) };
    },
  };
  return { host, names: { ...names, resume: resume?.name } };
}
