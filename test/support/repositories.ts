// Hub repositories in memory.

import { describeRepository, MissingFile } from '../../src/checkpoint/repository.ts';
import { encodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { drawnInFile, readOracle } from './oracle.ts';

/** `files` are bytes, or what JSON holds. */
export function repositoryOf(files, source = 'owner/model') {
  async function read(name) {
    if (!(name in files)) throw new MissingFile(`${source} has no ${name}.`);
    return files[name] instanceof Uint8Array ? files[name] : Buffer.from(JSON.stringify(files[name]));
  }
  return { source, read };
}

export const describeConfig = (config, source) => describeRepository(repositoryOf({ 'config.json': config }, source));

export const PUBLISHED = readOracle('repositories');

/** One of test/oracle/repositories.py, with `prefix` before each tensor's name. */
export function publishedFiles(name, prefix = '') {
  const { files, shapes } = PUBLISHED.repositories[name];
  const tensors = new Map(Object.entries(shapes).map(([key, shape]) => [prefix + key, drawnInFile(key, shape)]));
  return { ...files, 'model.safetensors': encodeSafetensors({ tensors, metadata: {} }) };
}
