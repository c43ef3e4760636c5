// What work says on its way, besides its result.

import type { Text } from './wording.ts';

export type Message =
  | { readonly type: 'note' | 'warning'; readonly text: Text }
  /** `share` is from 0 to 1. */
  | { readonly type: 'progress'; readonly activity: string; readonly share: number; readonly details?: string };

export class Reporter {
  constructor(private readonly listen: (message: Message) => unknown) {}

  readonly note = (text: Text): void => void this.listen({ type: 'note', text });

  readonly warn = (text: Text): void => void this.listen({ type: 'warning', text });

  readonly progress = (activity: string, share: number, details?: string): void =>
    void this.listen({ type: 'progress', activity, share, details });
}
