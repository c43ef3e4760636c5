// Comparisons as Markdown.

import { bytes } from '../src/util/format.ts';
import { type Comparison, peakOf, type Target, valuesOf } from './comparison.ts';
import { markdownList, markdownTable, withSpread } from './markdown.ts';
import type { Report } from './part.ts';
import type { Outcome } from './rounds.ts';
import { spreadOf } from './statistics.ts';

const NOT_RUN = 'not run';

export function valueCell(outcome: Outcome): string {
  return outcome.failure === undefined ? withSpread(spreadOf(valuesOf(outcome))) : NOT_RUN;
}

export function besideCell({ samples, failure }: Outcome): string {
  return failure === undefined ? withSpread(spreadOf(samples.map(({ beside }) => beside ?? NaN))) : NOT_RUN;
}

export function verdictCell(isMet: boolean | undefined): string {
  return isMet === undefined ? 'unknown' : isMet ? 'yes' : '**no**';
}

function memoryCell(outcome: Outcome): string {
  const [host, device] = [peakOf(outcome, 'peakMemoryBytes'), peakOf(outcome, 'deviceMemoryBytes')];
  return host ? bytes(host) + (device ? `; ${bytes(device)} on the device` : '') : '';
}

function targetCell({ ratio, memoryShare }: Target): string {
  const memory =
    memoryShare === 1 ? 'no more memory' : memoryShare && `at most ${Math.round(100 * memoryShare)}% of the memory`;
  return memory ? `${ratio}×, in ${memory}` : `${ratio}×`;
}

/** What ran, and what could not. */
export function notesOn(outcomes: readonly Outcome[], failures: readonly string[]): string {
  const descriptions = outcomes.flatMap(({ samples }) => samples[0]?.description ?? []);
  return markdownList([...descriptions, ...failures.map((failure) => `Not run: ${failure}`)]);
}

export function reportOf(method: string, unit: string, rows: readonly Comparison[]): Report {
  const sides = ({ ours, theirs }: Comparison): Outcome[] => (ours && theirs ? [ours, theirs] : []);
  const cells = (row: Comparison, cell: (outcome: Outcome) => string): string[] =>
    row.ours ? sides(row).map(cell) : ['', ''];
  const hasTargets = rows.some(({ target }) => target);
  const heading = ['Work', 'Peer', `Tandem, ${unit}`, `Peer, ${unit}`, 'Ratio', "Tandem's memory", "Peer's memory"];
  const table = markdownTable([
    hasTargets ? [...heading, 'Target', 'Met'] : heading,
    ...rows.map((row) => [
      row.work,
      row.peer,
      ...cells(row, valueCell),
      row.ratio ? withSpread(row.ratio) : NOT_RUN,
      ...cells(row, memoryCell),
      ...(row.target ? [targetCell(row.target), verdictCell(row.isMet)] : hasTargets ? ['', ''] : []),
    ]),
  ]);
  const failures = rows.flatMap((row) => row.failures);
  return { paragraphs: [method, table, notesOn(rows.flatMap(sides), failures)], rows, hasFailed: failures.length > 0 };
}
