// Results go to standard output; progress and warnings to standard error.

import { percent } from '../../../src/util/format.ts';
import { printable, printableJson } from '../../../src/util/printable.ts';
import type { Text } from '../../../src/util/wording.ts';
import { AS_FLAGS, inWords } from '../../../src/util/wording.ts';
import { reportAllTo } from '../../host/system/report.ts';

const BAR_WIDTH = 16;
const REDRAW_MS = 100;
const PLAIN_LINE_MS = 10_000;

class Terminal {
  /** Of a job's ranks, only the first speaks. */
  isSilent = false;
  private shownAt = performance.now();
  private hasBar = false;

  result(...lines: readonly string[]): void {
    this.clearProgress();
    this.write(process.stdout, `${printable(lines.join('\n'))}\n`);
  }

  json(value: unknown): void {
    this.clearProgress();
    this.write(process.stdout, `${printableJson(value)}\n`);
  }

  note(text: Text): void {
    this.clearProgress();
    this.write(process.stderr, `${printable(inWords(text, AS_FLAGS))}\n`);
  }

  warn(text: Text): void {
    this.note(['warning: ', text]);
  }

  /** A bar that redraws in place or, where standard error is not a terminal, a plain line now and then. */
  progress(label: string, share: number, details = percent(share)): void {
    const { stderr } = process;
    const age = performance.now() - this.shownAt;
    if (stderr.isTTY ? this.hasBar && age < REDRAW_MS : age < PLAIN_LINE_MS || share >= 1) return;
    this.shownAt = performance.now();
    if (!stderr.isTTY) {
      this.note(`${label}  ${details}`);
      return;
    }
    const columns = (stderr.columns || 80) - 1;
    const width = Math.max(4, Math.min(BAR_WIDTH, columns - label.length - details.length - 2));
    const bar = '█'.repeat(Math.round(width * Math.min(1, share))).padEnd(width, '░');
    this.write(stderr, `\r${printable(`${label} ${bar} ${details}`).slice(0, columns)}\x1b[K`);
    this.hasBar = true;
  }

  clearProgress(): void {
    if (this.hasBar) this.write(process.stderr, '\r\x1b[K');
    this.hasBar = false;
  }

  private write(stream: NodeJS.WriteStream, text: string): void {
    if (!this.isSilent) stream.write(text);
  }
}

export const terminal: Terminal = new Terminal();

// Tests and the benchmark, which print through the terminal too, hear the host as the command does.
reportAllTo((message) => {
  if (message.type === 'progress') terminal.progress(message.activity, message.share, message.details);
  else terminal[message.type === 'note' ? 'note' : 'warn'](inWords(message.text, AS_FLAGS));
});
