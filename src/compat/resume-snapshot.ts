// Going on from a Chainer trainer's snapshot, in the terms of a request.

import { toDeviceLayout } from '../checkpoint/layout.ts';
import { NAME_THE_MODEL } from '../checkpoint/weights.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import { findModel } from '../models/registry.ts';
import type { FileHost } from '../session/host.ts';
import type { ForeignRun, Request, Start } from '../session/request.ts';
import { afterEpochs } from '../session/start.ts';
import { slotName } from '../train/programs/optimizers.ts';
import { UserError } from '../util/errors.ts';
import { option, say } from '../util/wording.ts';
import { fromChainerLog } from './chainer-log.ts';
import type { ChainerSnapshot } from './chainer-snapshot.ts';
import { decodeChainerSnapshot } from './chainer-snapshot.ts';

/** A new run from a snapshot's weights, moved to the snapshot's place and given its velocities and its log. */
export function afterSnapshot(fresh: Start, snapshot: ChainerSnapshot): Start {
  const { settings, dataset, programs } = fresh.plan;
  if (settings.optimizer !== 'sgd' || !settings.rateInVelocity) {
    throw new UserError(
      'cannot-resume',
      say`${snapshot.weights.source} has the velocities of Chainer's MomentumSGD. Add ${option('recipe', 'chainermn')} or ${option('recipe', 'food101')}.`,
    );
  }
  const { plan } = afterEpochs(fresh, snapshot.epoch);
  // Chainer's epochs are not a whole number of steps, so the place is carried over as a share of an epoch.
  const share = Math.min(1, snapshot.position / (snapshot.epochLength ?? dataset.train.length));
  const steps = stepsPerEpoch(dataset.train.length, settings);
  const step = plan.progress.step + Math.min(steps - 1, Math.floor(share * steps));
  const progress = {
    ...plan.progress,
    step,
    log: fromChainerLog(snapshot.log, plan).filter(({ epoch }) => epoch <= snapshot.epoch),
    inherited: { epochs: snapshot.epoch, stepsAhead: snapshot.iteration - step },
  };
  const velocities = [...snapshot.velocities]
    .filter(([name]) => slotName('velocity', name) in programs.state)
    .map(([name, tensor]) => [slotName('velocity', name), toDeviceLayout(tensor).values]);
  return { plan: { ...plan, progress }, state: { ...fresh.state, ...Object.fromEntries(velocities) } };
}

/** `request` with the snapshot for the first weights. The scripts froze nothing, whatever the recipe does. */
export function fromSnapshot(
  request: Request,
  file: string,
  host: FileHost,
  onLog: (log: ChainerSnapshot['log']) => void,
): Request {
  const { init, pretrained } = request.settings;
  const [idle] = Object.entries({ init, pretrained, startEpoch: request.startEpoch }).find(([, value]) => value) ?? [];
  if (idle)
    throw new UserError(
      'invalid-option',
      say`${file} gives the weights and the epoch to go on from. Leave out ${option(idle)}.`,
    );
  const foreignRun: ForeignRun = async (chosen, classes) => {
    if (!chosen.model)
      throw new UserError('invalid-weights', say`${file} does not say which model it holds. ${NAME_THE_MODEL}`);
    const model = findModel(chosen.model, chosen.ownModel);
    const snapshot = await decodeChainerSnapshot(await host.read(file), file, model, { ...chosen, classes });
    onLog(snapshot.log);
    return { weights: snapshot.weights, goOn: (fresh) => afterSnapshot(fresh, snapshot) };
  };
  const settings = { freeze: null, ...request.settings, init: file, pretrained: false };
  return { ...request, resume: undefined, settings, foreignRun };
}
