// Ways to damage a file, and a measure of what reading it then costs.

import { GCProfiler, getHeapStatistics, setFlagsFromString } from 'node:v8';
import fc from 'fast-check';

// Otherwise buffers are freed behind the measure's back.
setFlagsFromString('--no-concurrent-array-buffer-sweeping');

/** What a file grows by: enough for a cost that goes with its square to stand out. */
const GROWTH = 50_000;

/** Lengths and counts at the edges of their types, and some that a machine would grant. */
const NUMBERS = [0, 1, 2 ** 16 - 1, 2 ** 24, 2 ** 28, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1, 2 ** 40, 2 ** 53, 2 ** 63];
const FIELDS = NUMBERS.flatMap((number) => {
  const bytes = Buffer.from(BigUint64Array.of(BigInt(number)).buffer);
  return [bytes, bytes.subarray(0, 4), bytes.subarray(0, 2).toReversed()];
});
const NUMERALS = [...NUMBERS.map(String), '-1', '0.5', '1e999', '1e-300', '77777777777', 'NaN', ''];
const FILLERS = [...' \t\n\0,;"\\/.09[{(', 'a/', '../', '0 ', '0,', '\n0', '\u0316\u0301'];
const nested = (open, close) => `${open.repeat(GROWTH / 5)}0${close.repeat(GROWTH / 5)}`;
const JSON_VALUES = [
  ...['null', 'true', '"a"', '[]', '{}', '{"toString":0}', '[{"toString":0}]'],
  ...[nested('[', ']'), nested('{"a":', '}'), `[${'0,'.repeat(GROWTH / 2)}0]`, `"${'a'.repeat(GROWTH)}"`],
];

const spliced = (bytes, at, count, added) =>
  Buffer.concat([bytes.subarray(0, at), Buffer.from(added), bytes.subarray(at + count)]);

const overwritten = (bytes, at, added) => spliced(bytes, at, added.length, added).subarray(0, bytes.length);

function replaced(bytes, pattern, at, text) {
  const found = [...bytes.toString('latin1').matchAll(pattern)];
  const match = found[at % found.length];
  return spliced(bytes, match?.index ?? at, match?.[0].length ?? 0, text);
}

const grown = (unit) => (unit.length > 0 ? Buffer.alloc(GROWTH - (GROWTH % Buffer.from(unit).length), unit) : '');

const DAMAGES = {
  cut: (bytes, at) => bytes.subarray(0, at),
  remove: (bytes, at, count) => spliced(bytes, at, 1 + (count % 64), ''),
  byte: (bytes, at, value) => overwritten(bytes, at, [value % 256]),
  field: (bytes, at, which) => overwritten(bytes, which & 1 ? at : at & ~3, FIELDS[(which >> 1) % FIELDS.length]),
  numeral: (bytes, at, which) => replaced(bytes, /\d+/g, at, NUMERALS[which % NUMERALS.length]),
  json: (bytes, at, which) =>
    replaced(bytes, /(?<=": ?)("[^"]*"|\[[^[\]]*\]|[\w.]+)/g, at, JSON_VALUES[which % JSON_VALUES.length]),
  fill: (bytes, at, which) => spliced(bytes, at, 0, grown(FILLERS[which % FILLERS.length])),
  repeat: (bytes, at, count) => spliced(bytes, at, 0, grown(bytes.subarray(at, at + 1 + (count % 64)))),
};

/** A few steps for `damaged`. Half of them fall near the start, where headers are. */
export function damageTo({ length }) {
  const place = fc.oneof(fc.noBias(fc.nat(length - 1)), fc.noBias(fc.nat(Math.min(length - 1, 200))));
  const step = fc.tuple(fc.constantFrom(...Object.keys(DAMAGES)), place, fc.noBias(fc.nat(9999)));
  return fc.array(step, { minLength: 1, maxLength: 3 });
}

export function damaged(sample, steps) {
  return steps.reduce((bytes, [kind, at, amount]) => DAMAGES[kind](bytes, at, amount), Buffer.from(sample));
}

/**
 * Runs `work`, and gives its error if any, its CPU time, and all the memory that it asked for: on the heap, in buffers
 * and in WebAssembly, whether or not that was touched or has since been collected. `keptOutsideHeap` is
 * what buffers and WebAssembly still hold of it.
 */
export async function costOf(work) {
  const inUse = (heap = getHeapStatistics()) => heap.used_heap_size + heap.external_memory;
  const around = ({ heapStatistics }) => heapStatistics.usedHeapSize + heapStatistics.externalMemory;
  const profiler = new GCProfiler();
  profiler.start();
  const outside = getHeapStatistics().external_memory;
  const [first, started] = [inUse(), process.cpuUsage()];
  const error = await (async () => void (await work()))().catch((thrown) => thrown);
  const [{ user, system }, last] = [process.cpuUsage(started), inUse()];
  const collections = profiler.stop().statistics.flatMap(({ beforeGC, afterGC }) => [beforeGC, afterGC].map(around));
  const levels = [first, ...collections, last];
  const bytes = levels.slice(1).reduce((sum, level, at) => sum + Math.max(0, level - levels[at]), 0);
  return {
    error,
    seconds: (user + system) / 1e6,
    bytes,
    keptOutsideHeap: getHeapStatistics().external_memory - outside,
  };
}
