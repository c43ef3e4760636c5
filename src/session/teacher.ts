// A run's teacher, and the unlabelled images that it labels.

import { describeTask } from '../checkpoint/checkpoint.ts';
import { type Dataset, isMultiLabel } from '../data/dataset.ts';
import { contentIds, placesWhere } from '../data/holdout/identity.ts';
import { decodeNumbers, encodeNumbers } from '../data/holdout/numbers.ts';
import { withMore } from '../data/holdout/trained-on.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import { Samples } from '../data/samples.ts';
import { compileEvaluator } from '../inference/classifier.ts';
import type { Chosen, Recipe } from '../settings/settings.ts';
import { rowsByName } from '../train/run/classes.ts';
import type { Teacher } from '../train/run/teacher.ts';
import { createTask } from '../train/task/task.ts';
import { listSome, UserError } from '../util/errors.ts';
import { counted } from '../util/format.ts';
import { option, say } from '../util/wording.ts';
import type { Host } from './host.ts';
import type { Learner } from './trained.ts';
import { openClassifier } from './weights.ts';

/** So that a run finds them again from any folder. A hub id stays as it is. */
export function withLastingTeacher(settings: Chosen, host: Host): Chosen {
  const named = (['teacher', 'unlabelled'] as const).flatMap((name) => {
    const data = settings[name];
    return data && host.exists(data) ? [[name, host.lasting({ data }).data]] : [];
  });
  return { ...settings, ...Object.fromEntries(named) };
}

function refuseMisfits(settings: Recipe): void {
  const { teacher, unlabelled } = settings;
  if (unlabelled && !teacher)
    throw new UserError('invalid-option', say`${option('unlabelled')} needs a ${option('teacher')} to label them.`);
  const misfit = teacher && (['probe', 'cacheFeatures'] as const).find((name) => settings[name]);
  if (misfit)
    throw new UserError(
      'invalid-option',
      say`${option('teacher')} needs augmented images at every step, and ${option(misfit)} computes features once. Leave one out.`,
    );
}

export async function openTeacher(
  settings: Chosen,
  dataset: Dataset,
  host: Host,
): Promise<(Teacher & Learner) | undefined> {
  refuseMisfits(settings);
  const { teacher: name, precision = 'fp32', loss, ownModel } = settings;
  if (!name) return undefined;
  const classifier = await openClassifier(name, { precision, ownModel }, host);
  const { weights, task } = classifier;
  const { source, trainedOn } = weights;
  const rows = rowsByName(weights, dataset.classes);
  const unknown = dataset.classes.filter((_, label) => rows[label] === undefined).map(classLabel);
  if (unknown.length > 0)
    throw new UserError(
      'invalid-weights',
      `The teacher ${source} does not know ${listSome(unknown)}. Train it on these classes first.`,
    );
  if (Boolean(task.thresholds) !== isMultiLabel(dataset))
    throw new UserError(
      'invalid-weights',
      `The teacher ${source} is ${task.description.kind}, and ${dataset.root} is not. Train it on this data first.`,
    );
  const columns = rows as number[];
  const thresholds = task.thresholds && columns.map((column) => task.thresholds![column]!);
  return {
    source,
    trainedOn,
    columns,
    task: createTask({ ...describeTask({ loss }, isMultiLabel(dataset)), thresholds }, columns.length),
    compile: (backend, batchSize, onProgress) => compileEvaluator(backend, classifier, { batchSize, onProgress }),
  };
}

/** What a teacher was trained on has reached its student too, and so is not scored. */
export function bothLearners(weights?: Learner, teacher?: Learner): Learner | undefined {
  if (!teacher?.trainedOn || !weights?.trainedOn) return teacher?.trainedOn ? teacher : (weights ?? teacher);
  const { contents, paths } = teacher.trainedOn;
  const idsIn = (text?: string): Float64Array | undefined =>
    text ? Float64Array.from(decodeNumbers(text)) : undefined;
  return {
    source: `${weights.source} or ${teacher.source}`,
    trainedOn: withMore(weights.trainedOn, { contents: idsIn(contents), paths: idsIn(paths) }),
  };
}

/** Adds the unlabelled images to a divided data set, as its split says. */
export async function withUnlabelled(divided: Dataset, { unlabelled }: Recipe, host: Host): Promise<Dataset> {
  if (!unlabelled) return divided;
  const unused = new Set(decodeNumbers(divided.split?.unused));
  const files = (await host.findImages(unlabelled)).filter((_, place) => !unused.has(place));
  return { ...divided, train: divided.train.withUnlabelled(files) };
}

/** For a new run. Copies of the images that it scores, or that `whole` keeps for testing, stay out. */
export async function takeUnlabelled(divided: Dataset, whole: Dataset, settings: Recipe, host: Host): Promise<Dataset> {
  if (!settings.unlabelled) return divided;
  const files = await host.findImages(settings.unlabelled);
  const ids = await contentIds(Samples.NONE.withUnlabelled(files), host);
  const scored = new Set(await contentIds(Samples.from(divided.val, whole.val), host));
  const unused = placesWhere(ids.length, (place) => scored.has(ids[place]!));
  if (unused.length > 0)
    host.report.warn(
      `Left out of training, as they are validation images: ${counted(unused.length, 'unlabelled image')}, such as ${files[unused[0]!]}.`,
    );
  let record: ReturnType<typeof withMore> | undefined;
  return {
    ...divided,
    train: divided.train.withUnlabelled(files.filter((_, place) => !scored.has(ids[place]!))),
    split: { ...divided.split, unused: encodeNumbers(unused) },
    trainedOn: () => (record ??= withMore(divided.trainedOn?.(), { contents: ids.filter((id) => !scored.has(id)) })),
  };
}
