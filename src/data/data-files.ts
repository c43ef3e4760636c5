import type { Files } from './files.ts';
import type { RecordTable } from './layouts/recordio.ts';
import type { TarScan, TarSet } from './shards/scan.ts';

export interface DataFiles extends Files {
  /** What `scanRecords` gives. A runtime may have it already, or have it made where the file is. */
  records(path: string): Promise<RecordTable>;
  /** Likewise, what `scanTars` gives. */
  tars(set: TarSet): Promise<TarScan>;
}
