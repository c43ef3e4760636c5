// The names in a data set's folders, kept between runs. Names are all that a folder's times vouch for: where a link
// leads, and what a file holds, are looked up afresh.

import { open, statfs } from 'node:fs/promises';
import { resolve } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Entry } from '../../../src/data/files.ts';
import { entriesOf, namesIn, naming } from '../system/files.ts';
import { KeptFile } from '../system/kept-file.ts';

/** Fewer are listed as quickly as they are read back. */
export const LEAST_NAMES = { inFolder: 32, inAll: 10_000 };

/** Linux's numbers for those where a folder's times follow its names. On FAT, SMB or a mounted bucket they need not. */
const FILE_SYSTEMS = {
  ext4: 0xef53,
  xfs: 0x58465342,
  btrfs: 0x9123683e,
  zfs: 0x2fc12fc1,
  f2fs: 0xf2f52010,
  tmpfs: 0x01021994,
  overlay: 0x794c7630,
  nfs: 0x6969,
  lustre: 0x0bd00bd0,
  gpfs: 0x47504653,
  beegfs: 0x19830326,
  ceph: 0x00c36400,
};

/** A second change within a tick of the disk's clock would not show, so a folder counts once it has lain still so long. */
const STILL_SECONDS = { fineClock: 2, wholeSeconds: 60 };

interface Listing {
  readonly stamp: string;
  readonly packed: Uint8Array;
}

/** Differs once the folder's names do. Undefined where that cannot be relied on. */
export function stampOf(folder: string): Promise<string | undefined> {
  return readStamp(folder).catch(() => undefined);
}

async function readStamp(folder: string): Promise<string | undefined> {
  if (!Object.values(FILE_SYSTEMS).includes((await statfs(folder)).type)) return undefined;
  const now = Date.now();
  // Opening makes NFS ask its server. The slash refuses what is no folder.
  const opened = await open(`${folder}/`);
  const { ino, size, mtimeNs, ctimeNs, ctimeMs } = await opened.stat({ bigint: true }).finally(() => opened.close());
  const still = ctimeNs % 1_000_000_000n === 0n ? STILL_SECONDS.wholeSeconds : STILL_SECONDS.fineClock;
  return now - Number(ctimeMs) > 1000 * still ? [ino, size, mtimeNs, ctimeNs].join() : undefined;
}

export class FolderCache {
  /** Those that were asked for this time, which are all that is kept. */
  private readonly used = new Map<string, Listing>();
  /** The stamps of the folders that hold only plain files, and so vouch for all that `list` gave. */
  readonly plain = new Map<string, string>();
  private nameCount = 0;
  private hasNews = false;
  /** A list's folder is asked for several times in a row, and may hold all the images. */
  private latest: { readonly folder: string; readonly entries: Promise<Entry[]> } | undefined;

  private constructor(
    private readonly kept: KeptFile,
    private readonly earlier: ReadonlyMap<string, Listing>,
  ) {}

  /** For the data set at `path`, whose lists' paths may start from `root`. */
  static async open(path: string, root = path): Promise<FolderCache> {
    const key = [process.versions.v8, resolve(path), resolve(root)];
    const kept = new KeptFile('folders', key, `list of files in ${path}`);
    const bytes = await kept.read();
    return new FolderCache(kept, bytes ? deserialize(bytes) : new Map());
  }

  /** As `diskFiles.list`. */
  list(folder: string): Promise<Entry[]> {
    if (this.latest?.folder !== folder) {
      this.latest = { folder, entries: naming(folder, async () => entriesOf(folder, await this.names(folder))) };
    }
    return this.latest.entries;
  }

  async save(): Promise<void> {
    if (this.hasNews && this.nameCount >= LEAST_NAMES.inAll) await this.kept.write(serialize(this.used));
  }

  private async names(folder: string): Promise<string[]> {
    const [key, stamp] = [resolve(folder), await stampOf(folder)];
    const found = this.used.get(key) ?? this.earlier.get(key);
    const known = found?.stamp === stamp ? found : undefined;
    const names: string[] = known ? deserialize(inflateRawSync(known.packed)) : await namesIn(folder);
    if (stamp === undefined) return names;
    // The first stamp stays, so that a change during the scan shows next time.
    if (!this.plain.has(folder) && !names.some((name) => name.endsWith('/'))) this.plain.set(folder, stamp);
    if (names.length < LEAST_NAMES.inFolder) return names;
    if (!this.used.has(key)) this.nameCount += names.length;
    // The copy frees the spare room that zlib leaves.
    this.used.set(key, known ?? { stamp, packed: new Uint8Array(deflateRawSync(serialize(names), { level: 1 })) });
    this.hasNews ||= !known;
    return names;
  }
}
