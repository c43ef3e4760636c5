// A data set that `tandem serve` offers; src/report/served.ts has its addresses.

import type { Entry } from '../../src/data/files.ts';
import { UserError } from '../../src/errors.ts';
import { missing } from './failures.ts';
import { mount } from './mount.ts';
import type { OpenSource } from './source.ts';

async function get<Body>(url: string, path: string, read: (response: Response) => Promise<Body>): Promise<Body> {
  const failure = (reason: string): UserError =>
    new UserError(`${path} cannot be fetched (${reason}). Check that Tandem's server is running, and try again.`);
  const response = await fetch(url).catch(() => Promise.reject(failure('no answer')));
  if (response.status === 404) throw missing(path);
  if (!response.ok) throw failure(`status ${response.status}`);
  return read(response).catch(() => Promise.reject(failure('a broken answer')));
}

export async function openServed({ name, url }: { readonly name: string; readonly url: string }): Promise<OpenSource> {
  const address = (names: readonly string[]): string => url + names.map(encodeURIComponent).join('/');
  const source = mount(name, {
    list: (names, path) => get<Entry[]>(address([...names, '']), path, (response) => response.json()),
    blob: (names, path) => get(address(names), path, (response) => response.blob()),
  });
  return { source, origin: { kind: 'served', root: name, url } };
}
