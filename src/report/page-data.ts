// What `tandem eval --report` puts in its page, for the script of `web/page/report/` to show.

import type { LogRow } from '../checkpoint/progress.ts';
import type { Tagged } from '../train/task/multi-label.ts';
import type { Metrics } from '../train/task/task.ts';

/** Of the element that holds a `PageData` as JSON. */
export const PAGE_DATA_ID = 'page-data';

export interface PageData {
  readonly checkpoint: string;
  readonly model: string;
  readonly size: readonly number[];
  readonly data: string;
  /** Otherwise the data has no validation split, and all of it was scored. */
  readonly isHeldOut: boolean;
  readonly metrics: Metrics;
  readonly unreadable: number;
  /** Empty where the run's log is not at hand. */
  readonly log: readonly LogRow[];
  /** As they are shown. */
  readonly classes: readonly string[];
  /** Without keys, which would be most of the page's bytes. */
  readonly verdicts: readonly (readonly [
    file: string,
    label: number,
    predicted: number,
    probability: number,
    tags?: Tagged,
  ])[];
  /** Of a multi-label model. */
  readonly thresholds?: readonly number[];
  /** Only some images have one. */
  readonly thumbnails: readonly (readonly [file: string, dataUrl: string])[];
}
