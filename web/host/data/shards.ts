import { PICTURE_EXTENSION } from '../../../src/data/cells.ts';
import { CLASS_FILE } from '../../../src/data/shards/scan.ts';
import { TAR_FILE, Tar } from '../../../src/data/shards/tar.ts';

const MEMBERS_LOOKED_AT = 16;

/** Whether a file is a WebDataset shard or ImageNet's tar of tars, which are read in place, and not a folder's archive. */
export async function isShard(file: File): Promise<boolean> {
  if (!TAR_FILE.test(file.name)) return false;
  const read = async (offset: number, length: number): Promise<Uint8Array> =>
    new Uint8Array(await file.slice(offset, offset + length).arrayBuffer());
  const names: string[] = [];
  try {
    for await (const { name } of new Tar(file.name, read).members()) if (names.push(name) === MEMBERS_LOOKED_AT) break;
  } catch {
    // Unpacking it says what is wrong.
    return false;
  }
  const loose = names.filter((name) => !name.includes('/'));
  const hasJson = (name: string): boolean => loose.includes(name.replace(PICTURE_EXTENSION, '.json'));
  return (
    names.some((name) => CLASS_FILE.test(name) || /^n\d{8}\.tar$/.test(name)) ||
    loose.some((name) => PICTURE_EXTENSION.test(name) && hasJson(name))
  );
}
