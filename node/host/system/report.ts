// Where the host's messages go. They arise deep in downloads and drivers, so the listener travels with the call.

import { AsyncLocalStorage } from 'node:async_hooks';
import { type Message, Reporter } from '../../../src/util/messages.ts';

type Listener = (message: Message) => unknown;

const ofCall = new AsyncLocalStorage<Listener>();
let ofProcess: Listener | undefined;

export const report: Reporter = new Reporter((message) => (ofCall.getStore() ?? ofProcess)?.(message));

/** For a program that has the process to itself. */
export function reportAllTo(listen: Listener): void {
  ofProcess = listen;
}

/** For one call, whatever else runs meanwhile. */
export function reportingTo<Result>(listen: Listener, work: () => Promise<Result>): Promise<Result> {
  return ofCall.run(listen, work);
}
