// From the rounds' figures to ratios and verdicts.

import type { Outcome } from './rounds.ts';
import { geometricMean, median, type Spread, spreadOf } from './statistics.ts';

export interface Target {
  /** The least median ratio. */
  readonly ratio: number;
  /** The most of the peer's memory that Tandem may take. */
  readonly memoryShare?: number;
}

export interface Comparison {
  readonly work: string;
  readonly peer: string;
  readonly ours?: Outcome;
  readonly theirs?: Outcome;
  /** How many times as fast as the peer Tandem was, round by round. */
  readonly ratio?: Spread;
  readonly target?: Target;
  /** Undefined where a failure leaves it open. */
  readonly isMet?: boolean;
  readonly failures: readonly string[];
}

interface Terms {
  readonly target?: Target;
  /** The values are times, so less is faster. */
  readonly areTimes?: boolean;
}

export function valuesOf({ samples }: Outcome): number[] {
  return samples.map(({ value }) => value);
}

export function peakOf({ samples }: Outcome, key: 'peakMemoryBytes' | 'deviceMemoryBytes'): number | undefined {
  return Math.max(0, ...samples.map((sample) => sample[key] ?? 0)) || undefined;
}

export function failuresOf(work: string, outcomes: readonly Outcome[]): string[] {
  return outcomes.flatMap(({ name, failure }) => (failure === undefined ? [] : `${work}, ${name}: ${failure}`));
}

export function compare(work: string, ours: Outcome, theirs: Outcome, { target, areTimes }: Terms = {}): Comparison {
  const named = { work, peer: theirs.name, ours, theirs, target, failures: failuresOf(work, [ours, theirs]) };
  if (named.failures.length > 0) return named;
  const peer = valuesOf(theirs);
  const ratio = spreadOf(valuesOf(ours).map((value, round) => (value / peer[round]!) ** (areTimes ? -1 : 1)));
  const share = peakOf(ours, 'peakMemoryBytes')! / peakOf(theirs, 'peakMemoryBytes')!;
  const fits = target?.memoryShare === undefined || share <= target.memoryShare;
  return { ...named, ratio, isMet: target && ratio.median >= target.ratio && fits };
}

/** A miss stays a miss, but what could not run might have undone a win. */
function despite(failures: readonly string[], isMet: boolean | undefined): boolean | undefined {
  return isMet && failures.length > 0 ? undefined : isMet;
}

/** With the form of a peer whose median speed is highest. Each round's highest would be a luckier peer than any. */
export function compareWithFastest(
  work: string,
  ours: Outcome,
  forms: readonly Outcome[],
  target?: Target,
): Comparison {
  const speed = (form: Outcome): number => median(valuesOf(form)) || 0;
  const fastest = forms.reduce((best, form) => (speed(form) > speed(best) ? form : best));
  const comparison = compare(work, ours, fastest, { target });
  const failures = failuresOf(work, [ours, ...forms]);
  return { ...comparison, peer: `The fastest: ${fastest.name}`, failures, isMet: despite(failures, comparison.isMet) };
}

export function meanOf(peer: string, comparisons: readonly Comparison[], target?: Target): Comparison {
  const ratios = comparisons.flatMap(({ ratio }) => ratio ?? []);
  const failures = comparisons.flatMap((comparison) => comparison.failures);
  const named = { work: 'Geometric mean', peer, target, failures };
  if (ratios.length < comparisons.length) return named;
  const ratio = geometricMean(ratios);
  return { ...named, ratio, isMet: despite(failures, target && ratio.median >= target.ratio) };
}
