// Goes through tars that have no index, and finds each image with its label or, failing that, its folder.

import { parseJson } from '../../util/json.ts';
import { LONGEST_CLASS_NAME } from '../../util/limits.ts';
import { PICTURE_EXTENSION } from '../cells.ts';
import { isClutter, splitPath } from '../files.ts';
import { inLanes } from './lanes.ts';
import { encodeIndex } from './member-index.ts';
import { SEAL } from './pack.ts';
import { COMPRESSED_TAR, compressedError, type ReadRange, TAR_FILE, Tar, type TarMember } from './tar.ts';

export interface TarSet {
  readonly paths: readonly string[];
  /** The field of each sample's JSON that is its label, in place of its `.cls`. */
  readonly labelField?: string;
}

/** Lends `work` a file. Without its size, progress is told only tar by tar. */
export type WithTar = <Result>(
  path: string,
  work: (read: ReadRange, size?: number) => Promise<Result>,
) => Promise<Result>;

export interface TarScan {
  /** Whether `tags` are labels as the samples give them. Otherwise no sample has one, and they are folders. */
  readonly isLabelled: boolean;
  /** What the index's labels are places among. */
  readonly tags: readonly string[];
  /** `leftOut` is worded to follow the tar's name. */
  readonly shards: readonly { pictures: number; isSealed: boolean; leftOut: readonly string[] }[];
  readonly index: Uint8Array;
}

export const CLASS_FILE = /\.(cls|class)$/i;
const JSON_FILE = /\.json$/i;
/** In order of preference. */
export const LABEL_FIELDS = ['label', 'cls', 'class', 'class_id', 'target'];
const MOST_BYTES = { label: LONGEST_CLASS_NAME, json: 2 ** 20, picture: 2 ** 31 };
/** WebDataset's own notes. */
const META = /^__[^/]*__(\/|$)/;

interface Found extends TarMember {
  label?: string;
}

/** The members that share a key, which is their path up to the first dot of the file's name. */
interface Group {
  readonly names: string[];
  readonly pictures: Found[];
  /** By the name of the member that gave it, less the extension. */
  readonly labels: [stem: string, label: string][];
}

const stemOf = (name: string): string => name.slice(0, name.lastIndexOf('.'));
const isJpeg = ({ name }: TarMember): boolean => /\.jpe?g$/i.test(name);

function labelInJson(bytes: Uint8Array, fields: readonly string[]): string | undefined {
  const json = parseJson(bytes) as Record<string, unknown> | null | undefined;
  const label = fields.map((field) => json?.[field]).find((value) => value !== undefined && value !== null);
  const isLabel = typeof label === 'number' || (typeof label === 'string' && label.length <= MOST_BYTES.label);
  return isLabel ? String(label) : undefined;
}

/** A label is for one image: a second with the same key is a mask or another view. Without one, all count. */
function picturesOf({ pictures, labels }: Group): Found[] {
  if (labels.length === 0 || pictures.length === 0) return pictures;
  pictures.sort((a, b) => Number(isJpeg(b)) - Number(isJpeg(a)));
  const byStem = new Map(labels);
  const matched = pictures.filter((picture) => {
    picture.label = byStem.get(stemOf(picture.name));
    return byStem.delete(stemOf(picture.name));
  });
  return matched.length > 0 ? matched : [{ ...pictures[0]!, label: labels[0]![1] }];
}

/** One file's images, with those of the tars within it. */
class ShardScan {
  isSealed = false;
  /** The members that are left out, by the reason. */
  readonly leftOut = new Map<string, { first: string; count: number }>();

  constructor(
    private readonly path: string,
    private readonly read: ReadRange,
    private readonly labelField: string | undefined,
    private readonly onBytes: (count: number) => void,
  ) {}

  leaveOut(reason: string, name: string): void {
    const { first = name, count = 0 } = this.leftOut.get(reason) ?? {};
    this.leftOut.set(reason, { first: name < first ? name : first, count: count + 1 });
  }

  private async addLabel(tar: Tar, member: TarMember, { labels }: Group): Promise<void> {
    const stem = stemOf(member.name);
    if (CLASS_FILE.test(member.name) && !this.labelField && member.length <= MOST_BYTES.label) {
      // It comes last, and so counts, even where the JSON came first.
      labels.push([stem, new TextDecoder().decode(await tar.bytesAt(member))]);
    } else if (JSON_FILE.test(member.name) && member.length <= MOST_BYTES.json && labels.at(-1)?.[0] !== stem) {
      const label = labelInJson(await tar.bytesAt(member), this.labelField ? [this.labelField] : LABEL_FIELDS);
      if (label !== undefined) labels.push([stem, label]);
    }
  }

  /** Unlike WebDataset, it lets a sample's members lie apart, as `tar` leaves them unless told to sort. */
  async pictures(outer?: TarMember): Promise<Found[]> {
    const tar = new Tar(outer ? `${this.path} (${outer.name})` : this.path, this.read, outer);
    const [latest, groups, inner] = [new Map<string, Group>(), [] as Group[], [] as TarMember[]];
    for await (const own of tar.members()) {
      this.isSealed ||= own.name === SEAL;
      if (META.test(own.name) || own.name.split('/').some(isClutter)) continue;
      const member = outer ? { ...own, name: `${outer.name}/${own.name}` } : own;
      const { name, length } = member;
      if (!outer && member.isPlain && (TAR_FILE.test(name) || COMPRESSED_TAR.test(name))) {
        inner.push(member);
        continue;
      }
      this.onBytes(length);
      const dot = name.indexOf('.', name.lastIndexOf('/') + 1);
      const isPicture = PICTURE_EXTENSION.test(name);
      if (!isPicture && !CLASS_FILE.test(name) && !JSON_FILE.test(name)) continue;
      if (!member.isPlain) this.leaveOut('links or sparse files', name);
      else if (length >= MOST_BYTES.picture) this.leaveOut('files of 2 GiB or more', name);
      else {
        let group = latest.get(name.slice(0, dot));
        if (!group || group.names.slice(-4).includes(name)) {
          group = { names: [], pictures: [], labels: [] };
          latest.set(name.slice(0, dot), group);
          groups.push(group);
        }
        group.names.push(name);
        if (isPicture) group.pictures.push(member);
        else await this.addLabel(tar, member, group);
      }
    }
    for (const { pictures, labels, names } of groups)
      if (pictures.length === 0 && labels.length > 0) this.leaveOut('labels without an image', names[0]!);
    const own = groups.flatMap(picturesOf);
    const compressed = inner.filter(({ name }) => COMPRESSED_TAR.test(name));
    const nested = await inLanes(
      inner.filter(({ name }) => TAR_FILE.test(name)),
      (member) => this.pictures(member),
    );
    for (const member of compressed) {
      const isAll = own.length + nested.length === 0;
      const error = isAll && compressedError(`${this.path} (${member.name})`, await this.read(member.offset, 8));
      if (error) throw error;
      this.leaveOut('compressed tars', member.name);
    }
    return own.concat(nested.flat());
  }
}

/** An inner tar stands for a folder, and so does one of ImageNet's that was taken out of the outer. */
function unpackedPath(path: string, member: string): string {
  const synset = member.includes('/') ? undefined : /(?:^|\/)(n\d{8})\.tar$/.exec(path)?.[1];
  return synset ? `${synset}/${member}` : member.replace(/\.tar\//i, '/');
}

/** timm marks a sample that has no label with -1. */
function tidyLabel(label: string | undefined): string | undefined {
  const text = label?.trim().normalize();
  return text === '' || text === '-1' ? undefined : text;
}

/** `onShare` is called a thousand times at most. */
export async function scanTars(
  { paths, labelField }: TarSet,
  withTar: WithTar,
  onShare: (share: number) => void,
): Promise<TarScan> {
  let [done, told] = [0, 0];
  const scans = await inLanes(paths, (path) =>
    withTar(path, async (read, size = Number.POSITIVE_INFINITY) => {
      let own = 0;
      const advance = (share: number): void => {
        own += share;
        done += share / paths.length;
        if (done - told < 0.001) return;
        told = done;
        onShare(Math.min(1, done));
      };
      const scan = new ShardScan(path, read, labelField, (bytes) => advance(bytes / size));
      const pictures = await scan.pictures();
      advance(1 - own);
      return { scan, pictures };
    }),
  );

  const isLabelled = scans.some(({ pictures }) => pictures.some(({ label }) => label !== undefined));
  const tags = new Map<string, number>();
  const members = scans.flatMap(({ scan, pictures }, shard) =>
    pictures.flatMap(({ name, offset, length, label }) => {
      const path = isLabelled ? '' : unpackedPath(paths[shard]!, name).normalize();
      const tag = isLabelled ? tidyLabel(label) : splitPath(path).prefix;
      if (tag === undefined) scan.leaveOut('images without a label', name);
      else if (!tags.has(tag)) tags.set(tag, tags.size);
      const order = path.replaceAll('/', '\0');
      return tag === undefined ? [] : { name, offset, length, shard, label: tags.get(tag)!, order };
    }),
  );
  // As the unpacked folders would be read, so that a run on either has the same batches.
  if (!isLabelled) members.sort((a, b) => (a.order < b.order ? -1 : a.order > b.order ? 1 : 0));
  const shards = scans.map(({ scan, pictures }) => ({
    pictures: pictures.length,
    isSealed: scan.isSealed,
    leftOut: Array.from(
      scan.leftOut,
      ([reason, { first, count }]) =>
        `has ${reason}, which are left out: ${first}${count > 1 ? ` and ${count - 1} more` : ''}`,
    ).sort(),
  }));
  return { isLabelled, tags: [...tags.keys()], shards, index: encodeIndex(members) };
}
