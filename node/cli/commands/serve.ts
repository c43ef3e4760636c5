import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { shellWord } from '../../../src/util/format.ts';
import { placeOf } from '../../host/data/datasets.ts';
import { PACKAGE_ROOT } from '../../host/system/package.ts';
import { startServer } from '../../serve/server.ts';
import { terminal } from '../terminal/terminal.ts';

interface ServeFlags {
  readonly data?: readonly string[];
  readonly port: number;
  readonly host: string;
  readonly allowHost?: readonly string[];
}

/** Over SSH, the address that the user came in by is surer to work from their side than this machine's name. */
function sshTarget(): string {
  const { SSH_CONNECTION, USER } = process.env;
  const [, , address = hostname(), port = '22'] = SSH_CONNECTION?.split(' ') ?? [];
  return `${port === '22' ? '' : `-p ${port} `}${shellWord(USER ? `${USER}@${address}` : address)}`;
}

export async function run(runs: string | undefined, flags: ServeFlags): Promise<void> {
  const { allowHost = [] } = flags;
  const data: string[] = [];
  for (const name of flags.data ?? []) data.push(await placeOf(name));
  const site = join(PACKAGE_ROOT, 'dist', 'web');
  const server = await startServer({ ...flags, site, runs, data, allowedHosts: [hostname(), ...allowHost] });
  const { address, family, port } = server.address() as AddressInfo;
  const reachable = ['0.0.0.0', '::'].includes(address) ? '127.0.0.1' : family === 'IPv6' ? `[${address}]` : address;
  terminal.result(
    `Page     http://${reachable}:${port}/`,
    ...(runs === undefined ? [] : [`Runs     ${runs}`]),
    ...data.map((folder) => `Data     ${folder}`),
    '',
    'Browsers give WebGPU to plain HTTP only on their own machine. From another one, run',
    `  ssh -L ${shellWord(`${port}:${reachable}:${port}`)} ${sshTarget()}`,
    `and open http://127.0.0.1:${port}/ there. Ctrl-C stops the server.`,
  );
  if (!/^(127\.|::1$)/.test(address)) {
    terminal.warn('There is no password: anyone who can reach this port can read these runs and images.');
  }
}
