// Cray's PALS, described: ranks that meet through PMIx, and are told their number but not how many they are.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { refuses, succeeds } from '../support/command.ts';
import { newFolder } from '../support/folders.ts';
import { mpirun } from '../support/mpi.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';
import { WITHOUT_NORMS } from '../support/tiny-models.ts';

const AS_PALS = 'PALS_RANKID=$OMPI_COMM_WORLD_RANK exec env -u OMPI_COMM_WORLD_RANK -u OMPI_COMM_WORLD_SIZE "$@"';
const env = { TANDEM_MPI_LIBRARY: 'libmpi.so.40' };
const pals = (ranks) => ({ launcher: [...mpirun(ranks), 'sh', '-c', AS_PALS, 'sh'], env });

describeWith(['tensorflow', 'mpi'], 'under PALS', () => {
  const train = async (out) => [
    ...['train', scratch(await shapeFiles('', 4)), ...WITHOUT_NORMS],
    ...['--batch-size', 4, '--stop-after', 1, '--device', 'cpu', '--workers', 0, '--out', out],
  ];

  test.each([1, 2])('%i ranks train as one job', async (ranks) => {
    const out = newFolder();
    await succeeds(await train(out), pals(ranks));
    expect(JSON.parse(readFileSync(join(out, 'args.json'))).run.ranks).toBe(ranks);
  });

  test('a rank whose MPI does not find the others stops', async () => {
    await refuses(await train(newFolder()), /started several ranks, but MPI sees 1 rank.*TANDEM_MPI_LIBRARY/, {
      env: { ...env, PALS_RANKID: '0', PALS_LOCAL_SIZE: '4' },
    });
  });
});
