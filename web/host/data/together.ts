import type { Corrections } from '../../../src/data/corrections.ts';
import type { Dataset } from '../../../src/data/dataset.ts';
import type { DataRequest } from '../../../src/session/request.ts';
import type { Source } from './source.ts';

export interface OpenData {
  readonly source: Source;
  readonly root: string;
  /** If it has been read already. */
  readonly dataset?: Dataset;
  /** Not yet applied to that. */
  readonly corrections?: Corrections;
}

/** The training and validation data under one source. They may have one name, so the second's gets a folder before it. */
export function together(
  data: OpenData | undefined,
  val: OpenData | undefined,
): { source: Source; names: DataRequest } {
  const prefix = val && data?.root === val.root ? '(validation)/' : '';
  const names = { data: data?.root, val: val && prefix + val.root };
  const find = (path: string): [Source, string] =>
    val && `${path}/`.startsWith(`${names.val}/`) ? [val.source, path.slice(prefix.length)] : [data!.source, path];
  const both: Source = {
    list: (path) => find(path)[0].list(find(path)[1]),
    blob: (path, range) => find(path)[0].blob(find(path)[1], range),
    records: (path) => find(path)[0].records(find(path)[1]),
  };
  return { source: val || !data ? both : data.source, names };
}
