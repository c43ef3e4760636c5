import { totalmem } from 'node:os';

/** The machine's, or less in a container or a scheduler's job. */
export function memoryLimit(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}
