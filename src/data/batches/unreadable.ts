import { type Dimensions, FORMAT_NAMES, type PictureFormat, sniffFormat } from '../../augment/picture.ts';
import { UserError } from '../../util/errors.ts';
import { grouped } from '../../util/format.ts';
import { LONGEST_SIDE, MOST_PIXELS } from '../../util/limits.ts';
import type { Problem } from '../dataset.ts';

/** A fault of one image or its file, which is then skipped. The message is worded to follow the file's name. */
export class UnreadablePicture extends Error {}

/** What is wrong with an image. Any other error is a fault in the program, and is thrown on. */
export function problemOf(error: unknown): string {
  if (error instanceof UnreadablePicture) return error.message;
  throw error;
}

export function requireFormat(bytes: Uint8Array): PictureFormat {
  const format = sniffFormat(bytes);
  if (format) return format;
  throw new UnreadablePicture(bytes.length === 0 ? 'is empty' : `is not a ${FORMAT_NAMES} image`);
}

export function damagedPicture(format: PictureFormat, reason: string): UnreadablePicture {
  return new UnreadablePicture(`is a damaged ${format.toUpperCase()} (${reason})`);
}

export function oversizedPicture(): UnreadablePicture {
  return new UnreadablePicture(`has more than ${grouped(MOST_PIXELS)} pixels, or ${grouped(LONGEST_SIDE)} on a side`);
}

export function refuseOversized({ width, height }: Dimensions): void {
  if (width * height > MOST_PIXELS || Math.max(width, height) > LONGEST_SIDE) throw oversizedPicture();
}

/** A few broken files should not end a long run; many mean that something else is wrong. */
const MOST_UNREADABLE = { share: 0.05, count: 3 };

export class TooManyUnreadable extends UserError {}

/** For a batch that must not be trained on or scored. The run is saved as it was before it. */
export function lostBatch(example?: Problem): TooManyUnreadable {
  const cause = example ? `: ${example.file} ${example.problem}` : '';
  return new TooManyUnreadable(
    'invalid-data',
    `A batch of images cannot be read${cause}. Check that the data's disk is there, or put good files in their place. Then resume the run.`,
  );
}

export function areTooMany(unreadable: number, total: number): boolean {
  return unreadable >= total || unreadable > Math.max(MOST_UNREADABLE.count, MOST_UNREADABLE.share * total);
}

/** Keeps count of the images of one split that could not be read. */
export class UnreadableTally {
  private readonly files = new Set<string>();

  constructor(private readonly total: number) {}

  /** Gives the problems not seen before. Throws once there are too many, or at an outage. */
  add(problems: readonly (Problem & { readonly isOutage?: boolean })[]): Problem[] {
    const lost = problems.find(({ isOutage }) => isOutage);
    if (lost) throw lostBatch(lost);
    const fresh = problems.filter(({ file }) => !this.files.has(file) && this.files.add(file));
    const { size } = this.files;
    if (!areTooMany(size, this.total)) return fresh;
    const { file, problem } = problems.at(-1)!;
    throw new TooManyUnreadable('invalid-data', [
      `${size} of ${this.total} images cannot be read, which is too many to skip. The latest: ${file} ${problem}. `,
      { usually: '"tandem data" lists them all.', page: '"Check every image", under Data, lists them.' },
      ' To resume a run, put good files in their place.',
    ]);
  }
}
