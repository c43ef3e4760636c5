import { counted } from '../../util/format.ts';
import type { Problem } from '../dataset.ts';

/** Nobody reads more, and a sentence for each of millions of lines would take gigabytes. */
const MOST_NAMED = 100_000;

/** The lines of a file that are left out. */
export class LineProblems {
  count = 0;
  private readonly named: Problem[] = [];

  constructor(private readonly file: string) {}

  add(line: number, fault: () => string): void {
    if (++this.count > MOST_NAMED) return;
    this.named.push({ file: this.file, problem: `line ${line}: ${fault()}, so it is left out` });
  }

  /** Their total comes first if some are not named, since only the first few problems may be shown. */
  list(): Problem[] {
    if (this.count <= MOST_NAMED) return this.named;
    const problem = `has ${counted(this.count, 'line')} that are left out, too many to name them all`;
    return [{ file: this.file, problem }, ...this.named];
  }
}
