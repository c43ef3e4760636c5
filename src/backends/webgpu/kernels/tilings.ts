// The ways to share a matrix product among threads, and a guess at which suits a shape. Timing has the last word.

import { sizeOf } from '../../../graph/shape.ts';
import type { Target } from '../shader.ts';
import { quadsIn } from '../tensor.ts';

export interface Tiling {
  /** A workgroup's threads, along each axis of the result. */
  readonly threads: readonly [rows: number, columns: number, groups: number];
  /** The quads of rows and of columns whose sums one thread keeps in registers. */
  readonly quads: readonly [rows: number, columns: number];
  /** The length of inner axis that a workgroup stages in its memory at a time. With 0, threads read for themselves. */
  readonly depth: number;
  /** Workgroups that keep the device busy. With too few tiles, the inner axis is split to make so many. */
  readonly fill: number;
  /** Whether that is worth a second dispatch even where the tiles would fill a card of middling size. */
  readonly isForLargeCard?: boolean;
}

export interface Extent {
  readonly rows: number;
  readonly columns: number;
  readonly inner: number;
  readonly groups: number;
}

const FOR_GPUS: Record<string, Tiling> = {
  staged128x128: { threads: [16, 16, 1], quads: [2, 2], depth: 16, fill: 256 },
  staged128x64: { threads: [16, 8, 1], quads: [2, 2], depth: 16, fill: 512 },
  staged64x64: { threads: [16, 16, 1], quads: [1, 1], depth: 16, fill: 256 },
  staged128x32: { threads: [16, 8, 1], quads: [2, 1], depth: 16, fill: 512 },
  staged32x32: { threads: [8, 8, 1], quads: [1, 1], depth: 16, fill: 1024 },
  // For narrow groups, whose channels only make a cache line together.
  acrossGroups: { threads: [8, 1, 8], quads: [1, 2], depth: 0, fill: 2048 },
};

/** A software adapter pays dearly for barriers and for each lane's own loads, and little for one that all share. */
const FOR_SOFTWARE: Record<string, Tiling> = {
  sharedRows16x4: { threads: [1, 8, 1], quads: [4, 1], depth: 0, fill: 4 },
  sharedColumns4x16: { threads: [8, 1, 1], quads: [1, 4], depth: 0, fill: 4 },
  sharedRows4x4: { threads: [1, 8, 1], quads: [1, 1], depth: 0, fill: 4 },
  sharedColumns4x4: { threads: [8, 1, 1], quads: [1, 1], depth: 0, fill: 4 },
};

export const TILINGS: Record<string, Tiling> = { ...FOR_GPUS, ...FOR_SOFTWARE };

/** A software adapter also takes a tenth of a second to compile each 4×4 block of sums: this much work, over some hundred steps. */
const SOFTWARE_BLOCK_PRICE = 4e6;

/** Ends a variant's name. */
const FOR_LARGE_CARD = ' for a large card';
/** A card of middling size is busy enough with this share of `fill`. */
const ENOUGH = 3 / 16;
const LEAST_SPLIT_LENGTH = 128;
const MOST_SPLITS = 1024;

/** A thread keeps no sums for quads that the result does not have. */
export function tilingFor(name: string, { rows, columns }: Extent): Tiling {
  const tiling = TILINGS[name.replace(FOR_LARGE_CARD, '')]!;
  if (name.endsWith(FOR_LARGE_CARD)) return { ...tiling, fill: 2 * tiling.fill, isForLargeCard: true };
  if (tiling.depth > 0) return tiling;
  const needed = (length: number, axis: 0 | 1): number =>
    Math.min(tiling.quads[axis], Math.ceil(quadsIn(length) / tiling.threads[axis]));
  return { ...tiling, quads: [needed(rows, 0), needed(columns, 1)] };
}

/** The rows, or the columns, that one workgroup computes. */
export function tileLength({ threads, quads }: Tiling, axis: 0 | 1): number {
  return 4 * quads[axis] * threads[axis];
}

/** How many tiles cover the result, along each axis. */
export function tileCounts(tiling: Tiling, { rows, columns, groups }: Extent): Omit<Extent, 'inner'> {
  return {
    rows: Math.ceil(rows / tileLength(tiling, 0)),
    columns: Math.ceil(columns / tileLength(tiling, 1)),
    groups: Math.ceil(groups / tiling.threads[2]),
  };
}

/** The parts of the inner axis that keep the device busy. */
export function splitsToFill(tiling: Tiling, extent: Extent): number {
  const tiles = sizeOf(Object.values(tileCounts(tiling, extent)));
  if (tiling.depth > 0 && !tiling.isForLargeCard && tiles >= ENOUGH * tiling.fill) return 1;
  return Math.max(1, Math.floor(Math.min(tiling.fill / tiles, extent.inner / LEAST_SPLIT_LENGTH, MOST_SPLITS)));
}

/** The vec4s that hold a tile's width by one quad of depth. The padding spreads a warp's stores over the banks. */
export function slabSize(tiling: Tiling, axis: 0 | 1): number {
  return tileLength(tiling, axis) + 6;
}

/** In vec4s. */
export function stageSize(tiling: Tiling): number {
  return (tiling.depth / 4) * (slabSize(tiling, 0) + slabSize(tiling, 1));
}

function fits(tiling: Tiling, { limits }: Target): boolean {
  return 16 * stageSize(tiling) <= limits.maxComputeWorkgroupStorageSize;
}

/** The multiplications of every tile, idle ones included, and a price for each element that is loaded. */
function estimate(name: string, extent: Extent, { isSoftware }: Target): number {
  const tiling = tilingFor(name, extent);
  const { threads, quads, depth } = tiling;
  const counts = tileCounts(tiling, extent);
  const [height, width] = [tileLength(tiling, 0), tileLength(tiling, 1)];
  const toRegisters = 4 * (quads[0] + quads[1]) * threads[0] * threads[1];
  const perTile = height * width + (depth > 0 ? 8 * (height + width) + 2 * toRegisters : 8 * toRegisters);
  const running = counts.rows * counts.columns * counts.groups * threads[2] * extent.inner * perTile;
  return running + (isSoftware ? SOFTWARE_BLOCK_PRICE * quads[0] * quads[1] : 0);
}

export function rankTilings(target: Target, extent: Extent): string[] {
  const ranked = (tilings: Record<string, Tiling>): string[] =>
    Object.keys(tilings)
      .filter((name) => fits(tilings[name]!, target) && (tilings[name]!.threads[2] === 1 || extent.groups > 1))
      .toSorted((a, b) => estimate(a, extent, target) - estimate(b, extent, target));
  const [suited, others] = target.isSoftware ? [FOR_SOFTWARE, FOR_GPUS] : [FOR_GPUS, FOR_SOFTWARE];
  const splits = (name: string): number => splitsToFill(tilingFor(name, extent), extent);
  const bothWays = (name: string): string[] =>
    TILINGS[name]!.depth > 0 && splits(name + FOR_LARGE_CARD) > splits(name) ? [name, name + FOR_LARGE_CARD] : [name];
  return [...ranked(suited).flatMap(bothWays), ...ranked(others)];
}
