import { settingsIn } from '../../node/cli/commands/settings.ts';
import { nodeSession } from '../../node/host/session.ts';
import { plan } from '../../src/session/plan.ts';

/** Plans as `tandem train` does with these flags. `plan` is the training's, and `whole` the session's. */
export async function prepareRun(data, flags) {
  const { request, host } = await nodeSession({ ...flags, data, settings: settingsIn(flags) });
  const { plan: whole, training, state } = await plan(request, host);
  return { whole, plan: training, state };
}
