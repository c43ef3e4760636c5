// A data set that `tandem serve` offers; src/report/served.ts has its addresses.

import type { ByteRange, Entry } from '../../../src/data/files.ts';
import { RECORDS_QUERY } from '../../../src/report/served.ts';
import { UserError } from '../../../src/util/errors.ts';
import { missing } from './failures.ts';
import { mount } from './mount.ts';
import type { OpenSource } from './source.ts';

const PARTIAL = 206;
const PAST_THE_END = 416;

async function get<Body>(
  url: string,
  path: string,
  read: (response: Response) => Promise<Body>,
  init?: RequestInit,
): Promise<Body> {
  const failure = (reason: string): UserError =>
    new UserError(
      'download-failed',
      `${path} cannot be fetched (${reason}). Check that Tandem's server is running, and try again.`,
    );
  const response = await fetch(url, init).catch(() => Promise.reject(failure('no answer')));
  if (response.status === 404) throw missing(path);
  if (!response.ok && response.status !== PAST_THE_END) throw failure(`status ${response.status}`);
  return read(response).catch(() => Promise.reject(failure('a broken answer')));
}

function getPart(url: string, path: string, { offset, length }: ByteRange): Promise<Blob> {
  const read = async (response: Response): Promise<Blob> => {
    if (response.status === PAST_THE_END) return new Blob();
    // A proxy may ignore the range.
    return (await response.blob()).slice(...(response.status === PARTIAL ? [] : [offset, offset + length]));
  };
  // The browser's cache would let only one request for a file go at a time.
  return get(url, path, read, { headers: { range: `bytes=${offset}-${offset + length - 1}` }, cache: 'no-store' });
}

export async function openServed({ name, url }: { readonly name: string; readonly url: string }): Promise<OpenSource> {
  const address = (names: readonly string[]): string => url + names.map(encodeURIComponent).join('/');
  const source = mount(name, {
    list: (names, path) => get<Entry[]>(address([...names, '']), path, (response) => response.json()),
    blob: (names, path) => get(address(names), path, (response) => response.blob()),
    part: (names, path, range) => getPart(address(names), path, range),
    records: (names, path) =>
      get(
        `${address(names)}?${RECORDS_QUERY}`,
        path,
        async (response) => new Float64Array(await response.arrayBuffer()),
      ),
  });
  return { source, origin: { kind: 'served', root: name, url } };
}
