// Asking a busy server again, as often and as long as the Hugging Face hub's own client does.

import fetchRetry from 'fetch-retry';

interface Answer {
  readonly status: number;
  readonly headers: { get(name: string): string | null };
  readonly body: { cancel(): Promise<void> } | null;
}

const RETRIES = 5;
const PAUSE_SECONDS = { first: 1, most: 8, mostAskedFor: 300 };

export const isBusy = (status: number): boolean => status === 429 || status >= 500;

function secondsToWait({ headers }: Answer, attempt: number): number {
  const asked = headers.get('retry-after')?.match(/^(\d+)$/) ?? headers.get('ratelimit')?.match(/\br=0;\s*t=(\d+)/);
  return asked
    ? Math.min(PAUSE_SECONDS.mostAskedFor, Number(asked[1]))
    : Math.min(PAUSE_SECONDS.most, PAUSE_SECONDS.first * 2 ** attempt);
}

/** Gives the first answer that is not a 429 or a 5xx, or else the last. `onPause` hears of each wait as it begins. */
export function withRetries<Response extends Answer>(
  ask: () => Promise<Response>,
  onPause: (status: number, seconds: number) => void,
): Promise<Response> {
  const askOnce: (input: null) => Promise<Answer> = ask;
  return fetchRetry(askOnce, {
    retryOn: (attempt, _, response) => attempt < RETRIES && response !== null && isBusy(response.status),
    retryDelay(attempt, _, response) {
      const seconds = secondsToWait(response!, attempt);
      // An unread body holds its connection.
      response!.body?.cancel().catch(() => {});
      onPause(response!.status, seconds);
      return 1000 * seconds;
    },
  })(null) as Promise<Response>;
}
