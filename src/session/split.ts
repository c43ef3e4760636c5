// Decides which images a new run trains on, and which it scores.

import type { Dataset, Problem } from '../data/dataset.ts';
import { drawHoldOut, drawSubset } from '../data/holdout/draw.ts';
import { groupsOf, tiedBy } from '../data/holdout/groups.ts';
import { cheapIds, contentIds, MOST_COMPARED, placesWhere } from '../data/holdout/identity.ts';
import { decodeNumbers, encodeNumbers } from '../data/holdout/numbers.ts';
import type { Split } from '../data/holdout/split.ts';
import { applySplit } from '../data/holdout/split.ts';
import type { TrainedOn } from '../data/holdout/trained-on.ts';
import { withMore } from '../data/holdout/trained-on.ts';
import type { Settings } from '../settings/settings.ts';
import { probedSamples } from '../train/run/probe.ts';
import { UserError } from '../util/errors.ts';
import { counted } from '../util/format.ts';
import { option, say } from '../util/wording.ts';
import { refuseUntrainable } from './data.ts';
import type { Host } from './host.ts';
import { type Likeness, likenessIn, pairsAmong } from './near-copies.ts';
import type { ImageHost, Learner } from './trained.ts';
import { idsOfPaths, trainedAmong } from './trained.ts';

type SplitSettings = Pick<
  Settings,
  'holdOut' | 'valImages' | 'seed' | 'patience' | 'chooseOnTest' | 'probe' | 'probeImages' | 'epochs'
>;

interface Compared {
  readonly train: Float64Array;
  readonly val: Float64Array;
  /** Whether every image was read. */
  readonly isWhole: boolean;
  readonly likeness: Likeness;
}

const isSmall = ({ train, val }: Dataset): boolean => train.length + val.length <= MOST_COMPARED;

async function compareImages(dataset: Dataset, host: ImageHost, isWhole: boolean): Promise<Compared> {
  const [train, val] = isWhole
    ? [await contentIds(dataset.train, host), await contentIds(dataset.val, host)]
    : await cheapIds([dataset.train, dataset.val], host, (samples) => idsOfPaths(samples, dataset, host));
  return { train: train!, val: val!, isWhole, likeness: new Map() };
}

/** Each image whose bytes an earlier one has, validation images first. A row that is repeated is no copy. */
export async function copiesIn(dataset: Dataset, host: ImageHost): Promise<Problem[]> {
  const ids = await compareImages(dataset, host, true);
  const first = new Map<number, { file: string; isVal: boolean }>();
  const problems: Problem[] = [];
  for (const split of ['val', 'train'] as const) {
    for (const [place, id] of ids[split].entries()) {
      const [{ file }, earlier, isVal] = [dataset[split].at(place), first.get(id), split === 'val'];
      if (!earlier) first.set(id, { file, isVal });
      else if (earlier.isVal && !isVal)
        problems.push({
          file,
          problem: `is a copy of the validation image ${earlier.file}, so training leaves it out`,
        });
      else if (earlier.file !== file) problems.push({ file, problem: `is a copy of ${earlier.file}` });
    }
  }
  return problems;
}

async function holdOut(
  dataset: Dataset,
  { train: ids, isWhole, likeness }: Compared,
  settings: SplitSettings,
  weights: Learner | undefined,
  host: ImageHost,
): Promise<Split> {
  const isTrained = await trainedAmong(dataset.train, dataset, weights, host, isWhole ? ids : undefined);
  const ties = tiedBy(ids, groupsOf(dataset.train, dataset), pairsAmong(dataset.train, likeness));
  const places = drawHoldOut(dataset, { ids, ties, isTrained }, settings.holdOut, settings.seed);
  if (places.length === 0 && ids.some((_, place) => isTrained(place)))
    host.report.warn(`${weights!.source} was trained on all that could be held out, so the run has no validation.`);
  return { heldOut: encodeNumbers(places) };
}

/** The validation split stays whole where it can, so that its scores compare with published ones. */
async function keepApart(
  dataset: Dataset,
  ids: Compared,
  weights: Learner | undefined,
  host: ImageHost,
): Promise<Split> {
  const { train, val, root } = dataset;
  const [groups, scored] = [groupsOf(train, dataset), new Set([...ids.val, ...(groupsOf(val, dataset) ?? [])])];
  const alike = new Set(ids.likeness.size > 0 ? [...val].flatMap(({ file }) => ids.likeness.get(file) ?? []) : []);
  const isAlike = (at: number): boolean => alike.size > 0 && alike.has(ids.likeness.get(train.at(at).file) ?? -1);
  const leftOut = placesWhere(
    train.length,
    (at) => scored.has(ids.train[at]!) || scored.has(groups?.[at] ?? '') || isAlike(at),
  );
  const shared = `a copy${groups ? ' or their group' : ''} among the validation images`;
  if (leftOut.length === train.length) {
    throw new UserError(
      'invalid-data',
      say`All the training images of ${root} have ${shared}, so none is left to train on. Validate on other images, or on none of the data's own, for a hold-out to be drawn.`,
    );
  }
  if (leftOut.length > 0) {
    const example = train.at(leftOut[0]!).file;
    host.report.warn(
      `Left out of training, as they have ${shared}: ${counted(leftOut.length, 'image')}, such as ${example}.`,
    );
  }
  const unscored = placesWhere(
    val.length,
    await trainedAmong(val, dataset, weights, host, ids.isWhole ? ids.val : undefined),
  );
  if (unscored.length > 0)
    host.report.warn(
      `Not scored, as ${weights!.source} was trained on them: ${counted(unscored.length, 'validation image')}.`,
    );
  return { leftOut: encodeNumbers(leftOut), unscored: encodeNumbers(unscored) };
}

/** It is made when it is first saved, so that a large data set's does not hold up the first step. */
function recordOf(
  divided: Dataset,
  earlier: TrainedOn | null | undefined,
  host: ImageHost,
  contents?: Float64Array,
): () => TrainedOn {
  let made: TrainedOn | undefined;
  return () =>
    (made ??= withMore(earlier, contents ? { contents } : { paths: idsOfPaths(divided.train, divided, host) }));
}

/** For a resumed run that has no record yet. */
export async function firstRecord(divided: Dataset, host: ImageHost): Promise<() => TrainedOn> {
  return recordOf(divided, null, host, isSmall(divided) ? await contentIds(divided.train, host) : undefined);
}

export async function splitAnew(
  dataset: Dataset,
  settings: SplitSettings,
  weights: Learner | undefined,
  host: ImageHost & Pick<Host, 'readPicture'>,
): Promise<Dataset> {
  const ids = {
    ...(await compareImages(dataset, host, isSmall(dataset) || Boolean(weights?.trainedOn?.contents))),
    ...(settings.probe && isSmall(dataset) && { likeness: await likenessIn(dataset, host) }),
  };
  const isTest = dataset.isTest === true && !settings.chooseOnTest;
  const stopsEarly = isTest && settings.epochs > 0 && settings.patience !== null;
  const mustChoose = stopsEarly || (isTest && settings.epochs > 0 && settings.probe && settings.holdOut > 0);
  if (stopsEarly && settings.holdOut === 0) {
    throw new UserError(
      'invalid-option',
      say`${option('patience')} needs a hold-out, since a test split chooses nothing. Give ${option('holdOut')} above 0.`,
    );
  }
  const chooser = stopsEarly ? say`${option('patience')} follows` : 'the head or an epoch is chosen on';
  if (mustChoose) host.report.note(say`A test split chooses nothing, so ${chooser} a hold-out.`);
  const apart = dataset.val.length > 0 ? await keepApart(dataset, ids, mustChoose ? undefined : weights, host) : {};
  const isDrawn = mustChoose || (dataset.val.length === 0 && settings.holdOut > 0);
  const split: Split = { ...apart, ...(isDrawn ? await holdOut(dataset, ids, settings, weights, host) : { isTest }) };
  let divided = applySplit(dataset, split);
  if (divided.val.length > (settings.valImages ?? Infinity)) {
    split.scored = encodeNumbers(drawSubset(divided.val, settings.valImages!, settings.seed));
    divided = applySplit(dataset, split);
  }
  if (ids.likeness.size > 0) split.alike = pairsAmong(probedSamples({ dataset: divided, settings }), ids.likeness);
  if (settings.probe && weights?.trainedOn) {
    const probed = probedSamples({ dataset: divided, settings });
    split.unfolded = encodeNumbers(placesWhere(probed.length, await trainedAmong(probed, dataset, weights, host)));
  }
  if (split.leftOut) refuseUntrainable(divided);
  const others = ids.isWhole && new Set([split.heldOut, split.leftOut].flatMap((text) => decodeNumbers(text)));
  const contents = others ? ids.train.filter((_, place) => !others.has(place)) : undefined;
  return { ...divided, trainedOn: recordOf(divided, weights?.trainedOn, host, contents) };
}
