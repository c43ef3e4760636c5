// The audit of the open data, as it is in its files.

import { auditData } from '../../../src/session/audit.ts';
import { Reporter } from '../../../src/util/messages.ts';
import type { OnProgress } from '../../host/data/source.ts';
import type { Hardware } from '../../host/device.ts';
import { browserJob, fileHostOf } from '../../host/host.ts';
import { openedData } from './data.ts';

export interface Flagged {
  readonly file: string;
  readonly label: number;
  /** Why it is listed, in words. */
  readonly reason: string;
}

export type PageAudit = Record<'labels' | 'copies' | 'outliers', readonly Flagged[]>;

let halt = new AbortController();

export function stopAudit(): void {
  halt.abort();
}

/** Undefined if it is stopped. */
export async function auditOpenData(hardware: Hardware, onProgress: OnProgress): Promise<PageAudit | undefined> {
  halt = new AbortController();
  const [{ signal }, data] = [halt, { ...openedData(), corrections: undefined }];
  const report = new Reporter((said) => {
    if (said.type !== 'progress') return;
    // The work ends at its next report.
    signal.throwIfAborted();
    onProgress(said.activity, said.share);
  });
  const { host, names } = browserJob(fileHostOf([], report, signal), { ...hardware, tune: false }, data);
  const found = await auditData({ data: names.data!, settings: {} }, host).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  if (!found) return undefined;
  const { audit, dataset } = found;
  const [labels, scored] = [
    new Map([...dataset.train, ...dataset.val].map(({ file, label }) => [file, label])),
    new Set([...dataset.val].map(({ file }) => file)),
  ];
  const flagged = (file: string, reason: string): Flagged => ({
    file,
    label: labels.get(file)!,
    reason: scored.has(file) ? `${reason}; in validation` : reason,
  });
  return {
    labels: audit.labels.map(({ file, suggested }) => flagged(file, `Looks like ${suggested}`)),
    copies: audit.duplicates.flatMap((files, group) => files.map((file) => flagged(file, `Group ${group + 1}`))),
    outliers: audit.outliers.map(({ file, score }) => flagged(file, score === 1 ? 'Blank' : 'Unlike its class')),
  };
}
