// What the library needs of both runtimes, besides ../globals.d.ts.

interface AbortSignal {
  readonly reason: unknown;
  addEventListener(type: 'abort', listener: () => void): void;
  removeEventListener(type: 'abort', listener: () => void): void;
}

declare class AbortController {
  readonly signal: AbortSignal;
  abort(): void;
}

declare const console: { warn(message: string): void };
