// Going on with a run that another program began.

import type { Tensors } from '../backends/backend.ts';
import { toDeviceLayout } from '../checkpoint/layout.ts';
import { START } from '../checkpoint/progress.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import { slotName } from '../train/programs/optimizers.ts';
import type { Plan } from '../train/run/run.ts';
import { UserError } from '../util/errors.ts';
import { fromChainerLog } from './chainer-log.ts';
import type { ChainerSnapshot } from './chainer-snapshot.ts';

interface Start {
  readonly plan: Plan;
  readonly state: Tensors;
}

/** A new run, as if `epochs` were done: the schedule and the order of the data are those of what follows. */
export function afterEpochs({ plan, state }: Start, epochs: number): Start {
  const { settings, dataset } = plan;
  if (epochs === 0) return { plan, state };
  if (epochs >= settings.epochs) {
    throw new UserError(
      `The run has done ${epochs} epochs, and is to end after ${settings.epochs}. Ask for more epochs.`,
    );
  }
  const step = epochs * stepsPerEpoch(dataset.train.length, settings);
  return { plan: { ...plan, progress: { ...START, step, inherited: { epochs, stepsAhead: 0 } } }, state };
}

/** A new run from a snapshot's weights, moved to the snapshot's place and given its velocities and its log. */
export function afterSnapshot(fresh: Start, snapshot: ChainerSnapshot): Start {
  const { settings, dataset, programs } = fresh.plan;
  if (settings.optimizer !== 'sgd' || !settings.rateInVelocity) {
    throw new UserError(
      `${snapshot.weights.source} has the velocities of Chainer's MomentumSGD. Add --recipe chainermn or --recipe food101.`,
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
