// Which settings and data a resumed run has.

import type { Checkpoint, Description } from '../checkpoint/checkpoint.ts';
import { epochsDone } from '../checkpoint/progress.ts';
import { type Dataset, fingerprint } from '../data/dataset.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import { withClasses } from '../data/matching.ts';
import { modelFor } from '../models/registry.ts';
import { applyRecipe, pretrainedId } from '../settings/recipes.ts';
import { flagOf, type Recipe, type Settings, type WholeRecipe } from '../settings/settings.ts';
import { listSome, UserError } from '../util/errors.ts';
import { counted, grouped, shellWord } from '../util/format.ts';

export type Training = NonNullable<Description['training']>;

function firstChange(wanted: Recipe, saved: Settings): keyof Settings | undefined {
  const names = Object.keys(wanted) as (keyof Settings)[];
  return names.find((name) => JSON.stringify(wanted[name]) !== JSON.stringify(saved[name]));
}

/** A resumed run keeps its settings, or it would not be the same run. Only its length may change, and what goes with the hardware. */
export function goingOn(
  wanted: Recipe,
  { settings: saved, progress }: Training,
  note: (line: string) => void,
  refusal: (name: keyof Settings) => string,
): Settings {
  const { epochs = saved.epochs, precision = saved.precision, accumulate = saved.accumulate, ...others } = wanted;
  const { patience = saved.patience, ...fixed } = others;
  const changed = firstChange(fixed, saved);
  if (changed) throw new UserError(refusal(changed));
  const epochsBegun = epochsDone(progress) + Math.sign(progress.totals.count);
  if (epochs < epochsBegun)
    throw new UserError(`The run has reached epoch ${epochsBegun}. Give --epochs of that or more.`);
  if (epochs !== saved.epochs) note(`The schedule now spans ${epochs} epochs instead of ${saved.epochs}.`);
  return { ...saved, epochs, patience, precision, accumulate };
}

/** What `recipe` and `stated` leave out is as it was. */
export function settingsOnResuming(
  recipe: WholeRecipe,
  stated: Recipe,
  training: Training,
  note: (line: string) => void,
): Settings {
  const { settings: saved, data } = training;
  const given = applyRecipe(recipe, stated, saved.model);
  // The command that began the run may be given again, so these are read as they were then.
  if (given.pretrained) given.pretrained = given.pretrained === true ? saved.pretrained || true : pretrainedId(given)!;
  if (given.model) given.model = modelFor(given.model, saved.model).name;
  if (given.batchSize) given.batchSize = Math.min(given.batchSize, data.train);
  return goingOn(
    given,
    training,
    note,
    (name) =>
      `${flagOf(name)} cannot change when a run resumes: it was ${saved[name]}. ` +
      'Leave it out, or start a new run from these weights with --init.',
  );
}

function namesOnlyIn(classes: readonly string[], others: readonly string[]): string {
  const known = new Set(others);
  return listSome(classes.filter((name) => !known.has(name)).map(classLabel));
}

/** As far as a checkpoint can tell, which keeps no picture's name. */
function describeChange(dataset: Dataset, classes: readonly string[], { train, val }: Training['data']): string {
  const [added, lost] = [namesOnlyIn(dataset.classes, classes), namesOnlyIn(classes, dataset.classes)];
  if (added || lost)
    return `its classes ${[added && `now include ${added}`, lost && `lack ${lost}`].filter(Boolean).join(', and ')}`;
  const more = dataset.train.length + dataset.val.length - train - val;
  if (more > 0) return `it has ${counted(more, 'picture')} more than the run's ${grouped(train + val)}`;
  if (more === 0) return 'it has as many pictures, but some have another name, class or split';
  return `it lacks ${grouped(-more)} of the run's ${grouped(train + val)} pictures. An empty file can stand in for a lost one`;
}

/** `opened` with the run's classes. Its order and its hold-out follow from the data, so any change is refused. */
export function resumedData(opened: Dataset, checkpoint: Checkpoint & { readonly training: Training }): Dataset {
  const { source, classes = [], training } = checkpoint;
  const dataset = withClasses(opened, classes);
  if (training.data.fingerprint === fingerprint(dataset)) return dataset;
  throw new UserError(
    `${dataset.root} is not the data that ${source} was trained on: ${describeChange(dataset, classes, training.data)}. ` +
      `Restore the data, or start a new run from these weights with --init ${shellWord(source)}.`,
  );
}
