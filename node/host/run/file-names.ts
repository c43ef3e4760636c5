// The files that every run writes.

import { HOLD_OUT_FILE } from '../../../src/data/holdout/name-list.ts';

export const HISTORY = 'log.json';
export const TEXT_LOG = 'training.log';
/** TensorBoard reads any file with `tfevents` in its name. */
export const EVENTS = 'events.out.tfevents.tandem';
/** A folder for the files of a run that replaces another, until it has saved. */
export const PENDING = '.replacing.partial';

/** Any of these means that a folder holds work worth keeping. */
export const RESULTS: readonly string[] = ['last.safetensors', 'best.safetensors', HISTORY];
export const OTHER_FILES: readonly string[] = ['args.json', HOLD_OUT_FILE, 'loss.png', 'accuracy.png', EVENTS];
