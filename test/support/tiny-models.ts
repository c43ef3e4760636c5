import { join } from 'node:path';

/** Flags that every command on such a model's run needs, resuming included. */
export const TINY = ['--model', join(import.meta.dirname, 'models/tiny.js'), '--device', 'cpu'];
export const WITHOUT_NORMS = ['--model', join(import.meta.dirname, 'models/without-norms.js')];
