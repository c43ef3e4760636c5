import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { createServer, type Server } from 'node:http';
import { join } from 'node:path';
import { messageOf, UserError } from '../../src/util/errors.ts';
import { isFolder } from '../host/system/files.ts';
import { answer, type Offer } from './answer.ts';
import { nameDatasets } from './datasets.ts';

interface ServerOptions {
  /** The built site's folder. */
  readonly site: string;
  readonly runs?: string;
  readonly data: readonly string[];
  readonly host: string;
  /** 0 takes any that is free. */
  readonly port: number;
  readonly allowedHosts: readonly string[];
}

async function realFolder(path: string): Promise<string> {
  if (await isFolder(path)) return realpath(path);
  throw new UserError(
    'not-found',
    existsSync(path) ? `${path} is a file. Give a folder.` : `${path} does not exist. Check the path.`,
  );
}

function explainListenError(error: unknown, { host, port }: ServerOptions): UserError {
  const { code } = error as NodeJS.ErrnoException;
  const another = 'Choose another with --port N, or any free one with --port 0.';
  if (code === 'EADDRINUSE')
    return new UserError('in-use', `Port ${port} is taken, perhaps by another tandem serve. ${another}`);
  if (code === 'EACCES') return new UserError('invalid-option', `You may not listen on port ${port}. ${another}`);
  return new UserError(
    'invalid-option',
    `Cannot listen on ${host} (${messageOf(error)}). Give --host an address of this machine.`,
  );
}

export async function startServer(options: ServerOptions): Promise<Server> {
  const { site, runs, data, host, port, allowedHosts } = options;
  // Node would take it for every address.
  if (host === '')
    throw new UserError('invalid-option', '--host is empty. Give an address of this machine, or leave it out.');
  if (!existsSync(join(site, 'index.html'))) {
    throw new UserError(
      'not-set-up',
      `The page is not built: ${site} has no index.html. Run "npm run build" in Tandem's folder.`,
    );
  }
  const offer: Offer = {
    site: await realpath(site),
    runs: runs === undefined ? undefined : await realFolder(runs),
    datasets: nameDatasets(await Promise.all(data.map(realFolder))),
    hosts: [host, ...allowedHosts].map((name) => name.toLowerCase().replace(/:\d+$/, '')),
  };
  const server = createServer((request, response) => void answer(offer, request, response));
  await once(server.listen(port, host), 'listening').catch((error: unknown) => {
    throw explainListenError(error, options);
  });
  return server;
}
