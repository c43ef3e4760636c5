// Results go to standard output; progress and warnings to standard error.

import { AsyncLocalStorage } from 'node:async_hooks';

const BAR_WIDTH = 16;
const REDRAW_MS = 100;
const PLAIN_LINE_MS = 10_000;

/** A class or file name must not steer the terminal. */
function printable(line: string): string {
  return line.replace(/[^\P{Cc}\n]/gu, '\uFFFD');
}

/** What would have gone to standard error. */
export type Message =
  | { readonly type: 'note'; readonly message: string }
  | { readonly type: 'warning'; readonly message: string }
  | { readonly type: 'progress'; readonly activity: string; readonly share: number };

class Terminal {
  /** Of a job's ranks, only the first speaks. */
  isSilent = false;
  private shownAt = performance.now();
  private hasBar = false;
  private readonly listener = new AsyncLocalStorage<(said: Message) => unknown>();

  /** All that `work` says goes to `listen` instead, whatever else runs meanwhile. */
  diverted<Result>(listen: (said: Message) => unknown, work: () => Promise<Result>): Promise<Result> {
    return this.listener.run(listen, work);
  }

  result(...lines: readonly string[]): void {
    this.clearProgress();
    this.write(process.stdout, `${printable(lines.join('\n'))}\n`);
  }

  json(value: unknown): void {
    this.clearProgress();
    this.write(process.stdout, `${JSON.stringify(value)}\n`);
  }

  note(line: string): void {
    if (this.divert({ type: 'note', message: line.trimEnd() })) return;
    this.clearProgress();
    this.write(process.stderr, `${printable(line)}\n`);
  }

  warn(line: string): void {
    if (!this.divert({ type: 'warning', message: line })) this.note(`warning: ${line}`);
  }

  /** A bar that redraws in place or, where standard error is not a terminal, a plain line now and then. */
  progress(label: string, share: number, details: string): void {
    if (this.divert({ type: 'progress', activity: label, share })) return;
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

  private divert(said: Message): boolean {
    const listen = this.listener.getStore();
    listen?.(said);
    return listen !== undefined;
  }

  private write(stream: NodeJS.WriteStream, text: string): void {
    if (!this.isSilent) stream.write(text);
  }
}

export const terminal: Terminal = new Terminal();
