// A resumed run's plan: which settings and data it has.

import type { Checkpoint, Resumable, Training } from '../checkpoint/checkpoint.ts';
import { epochsDone } from '../checkpoint/progress.ts';
import type { Dataset } from '../data/dataset.ts';
import { dataOptionsOf, fingerprint } from '../data/dataset.ts';
import { applySplit, migratedSplit } from '../data/holdout/split.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import { withClasses } from '../data/matching.ts';
import { heldModel, modelFor } from '../models/registry.ts';
import { FRAMING_NAMES } from '../settings/framing.ts';
import { applyRecipe, mergeRecipes, pretrainedId, resolveSettings } from '../settings/recipes.ts';
import type { Chosen, Recipe, Settings, WholeRecipe } from '../settings/settings.ts';
import { changeable, column, preprocessingSchema, ROWS, SETTING_NAMES } from '../settings/settings.ts';
import { planResumed } from '../train/run/run.ts';
import { listSome, UserError } from '../util/errors.ts';
import { counted, grouped, shellWord } from '../util/format.ts';
import type { Text } from '../util/wording.ts';
import { option, say } from '../util/wording.ts';
import { readRecipe } from './choose.ts';
import { openRunData } from './data.ts';
import { FINE_TUNING_NAMES } from './fine-tuning.ts';
import type { Host } from './host.ts';
import type { Decision, Plan } from './plan.ts';
import type { DataRequest, Request } from './request.ts';
import { AUTO, takesPlan } from './request.ts';
import { firstRecord } from './split.ts';
import { openTeacher, withUnlabelled } from './teacher.ts';

const differs = (a: unknown, b: unknown): boolean => JSON.stringify(a) !== JSON.stringify(b);

function goingOn(
  wanted: Recipe,
  { settings: saved, progress }: Training,
  refusal: (name: keyof Settings) => Text,
): Settings {
  const changed = SETTING_NAMES.find(
    (name) => name in wanted && !ROWS[name].mayChange && differs(wanted[name], saved[name]),
  );
  if (changed) throw new UserError('cannot-resume', refusal(changed));
  const settings = { ...saved, ...changeable(wanted) };
  if (saved.epochs === 0 && settings.epochs > 0) {
    throw new UserError('cannot-resume', [
      'The run fits a head alone, and was not planned for fine-tuning. ',
      say`Start a new run with ${option('epochs', settings.epochs)}.`,
    ]);
  }
  const epochsBegun = epochsDone(progress) + Math.sign(progress.totals.count);
  if (settings.epochs >= epochsBegun) return settings;
  throw new UserError(
    'cannot-resume',
    say`The run has reached epoch ${epochsBegun}. Give ${option('epochs')} of that or more.`,
  );
}

/** What `recipe` and `stated` leave out is as it was. */
export function resumedSettings(recipe: WholeRecipe, stated: Chosen, training: Training): Settings {
  const { settings: saved, data } = training;
  const given = applyRecipe(recipe, stated, saved.model);
  // The request that began the run may be given again, so these are read as they were then.
  if (given.pretrained) given.pretrained = given.pretrained === true ? saved.pretrained || true : pretrainedId(given)!;
  if (given.model) given.model = modelFor(given.model, saved.model, given.ownModel).name;
  if (given.batchSize) given.batchSize = Math.min(given.batchSize, data.train);
  return goingOn(given, training, (name) => [
    say`${option(name)} cannot change when a run resumes: it was ${String(saved[name])}. `,
    say`Leave it out, or start a new run from these weights with ${option('init')}.`,
  ]);
}

/**
 * For a request that would start the run if it were not there, so that a setting left out is a change too. The first
 * weights are not opened again: the checkpoint stands in for what they brought.
 */
export function repeatedSettings(recipe: WholeRecipe, stated: Chosen, checkpoint: Resumable): Settings {
  const { settings: saved, data } = checkpoint.training;
  const chosen = mergeRecipes(recipe, stated);
  const brought = { preprocessing: preprocessingSchema.parse(saved), source: saved.meanImage ?? '' };
  const weights = chosen.pretrained || chosen.init ? { ...checkpoint, ...brought } : undefined;
  // The images and the first weights decided these, and are not looked at again.
  const decided: string[] = [
    'reducedDecode',
    ...(checkpoint.task?.kind === 'multi-label' ? ['loss'] : []),
    'background',
    'valueRange',
    ...FRAMING_NAMES,
    ...(weights ? FINE_TUNING_NAMES : []),
  ];
  const seen = column((_, name) => (decided.includes(name) ? saved[name] : undefined));
  const asked = { ...seen, ...chosen };
  const wanted = resolveSettings(asked, data.train, weights, chosen.meanImage ? checkpoint.meanImage : undefined);
  return goingOn(wanted, checkpoint.training, (name) => [
    say`${checkpoint.source} is of another run: its ${option(name)} is ${String(saved[name])}, and this one's is `,
    say`${String(wanted[name])}. Give the settings that it began with, or another ${option('out')}.`,
  ]);
}

function namesOnlyIn(classes: readonly string[], others: readonly string[]): string {
  const known = new Set(others);
  return listSome(classes.filter((name) => !known.has(name)).map(classLabel));
}

/** As far as a checkpoint can tell, which keeps no image's name. */
function describeChange(dataset: Dataset, classes: readonly string[], { train, val }: Training['data']): string {
  const [added, lost] = [namesOnlyIn(dataset.classes, classes), namesOnlyIn(classes, dataset.classes)];
  if (added || lost)
    return `its classes ${[added && `now include ${added}`, lost && `lack ${lost}`].filter(Boolean).join(', and ')}`;
  const more = dataset.train.length + dataset.val.length - train - val;
  if (more > 0) return `it has ${counted(more, 'image')} more than the run's ${grouped(train + val)}`;
  if (more === 0) return 'it has as many images, but some have another name, class or split';
  return `it lacks ${grouped(-more)} of the run's ${grouped(train + val)} images. An empty file can stand in for a lost one`;
}

/** `opened` with the run's classes and split. Those and its order go by each image's place, so any change is refused. */
export async function resumedData(
  opened: Dataset,
  { source, classes = [], training }: Resumable,
  host: Host,
): Promise<Dataset> {
  const divided = applySplit(opened, training.data.split ?? migratedSplit(opened, training.settings));
  const dataset = await withUnlabelled(withClasses(divided, classes), training.settings, host);
  if (training.data.fingerprint === fingerprint(dataset)) return dataset;
  throw new UserError('data-changed', [
    `${dataset.root} is not the data that ${source} was trained on: ${describeChange(dataset, classes, training.data)}. `,
    {
      usually: say`Restore the data, or start a new run from these weights with ${option('init')} ${shellWord(source)}.`,
      library: say`Restore the data, or start a new run with these weights as ${option('init')}.`,
      page: `Choose ${training.data.sources.join(' and ')} under Data, or fine-tune from this run instead.`,
    },
  ]);
}

/** The request's data, and for what it leaves out, the run's. */
function dataToResume(request: Request, { source, training }: Resumable, host: Host): DataRequest & { data: string } {
  const [savedData, savedVal] = training.data.sources;
  const { data = savedData, val = savedVal } = request;
  const isLost = (name: string | undefined, given?: string): boolean => name !== given && !host.exists(name!);
  const choose = `Choose ${savedData}${savedVal ? `, and ${savedVal} for validation,` : ''} under Data, then press Resume.`;
  const page = `The browser needs this run's images again. ${choose}`;
  if (data === undefined || isLost(data, request.data)) {
    const lost = `The run's data is no longer at ${data}.`;
    const usually = say`${lost} Name its new place: tandem train DATA ${option('resume')} ${shellWord(source)}`;
    throw new UserError('not-found', { usually, library: say`${lost} Give it as ${option('data')}.`, page });
  }
  if (isLost(val, request.val)) {
    const usually = say`The run's validation data is no longer at ${val!}. Give it as ${option('val')}.`;
    throw new UserError('not-found', { usually, page });
  }
  return { data, val, ...dataOptionsOf(training.data), ...dataOptionsOf(request) };
}

export async function resumeRun(last: Checkpoint, request: Request, host: Host): Promise<Decision> {
  const { training, source } = last;
  if (!training) {
    throw new UserError(
      'cannot-resume',
      say`${source} holds weights alone. Resume from a run's "last" checkpoint, or start anew from it with ${option('init')}.`,
    );
  }
  const [checkpoint, saved, { data, settings: stated }] = [{ ...last, training }, training.settings, request];
  const model = heldModel(saved.model, checkpoint, stated.ownModel);
  const isRepeated = request.resume === AUTO && data !== undefined;
  const startEpoch = training.progress.inherited?.epochs ?? 0;
  if ((request.startEpoch ?? (isRepeated ? 0 : startEpoch)) !== startEpoch)
    throw new UserError(
      'cannot-resume',
      say`${option('startEpoch')} cannot change when a run resumes: it was ${startEpoch}.`,
    );
  const recipe = await readRecipe(request.recipe, host);
  if (request.time !== undefined && !isRepeated)
    host.report.warn(say`${option('time')} has no effect when a run resumes: its plan has been made.`);
  // What the automatic plan chose is not in the request.
  const settings =
    isRepeated && !(saved.probe && takesPlan(request))
      ? repeatedSettings(recipe, stated, checkpoint)
      : resumedSettings(recipe, stated, training);
  if (settings.epochs !== saved.epochs)
    host.report.note(`The schedule now spans ${settings.epochs} epochs instead of ${saved.epochs}.`);

  const output = await host.store.forResumed(checkpoint);
  const named = isRepeated ? { ...request, data } : dataToResume(request, checkpoint, host);
  const { dataset, ...found } = await openRunData(named, host);
  const divided = await resumedData(dataset, checkpoint, host);
  if (divided.isTest && settings.epochs > 0 && settings.patience !== null) {
    throw new UserError(
      'cannot-resume',
      say`The run scores a test split, which chooses nothing. Leave ${option('patience')} out, or start a new run with it.`,
    );
  }
  const record = checkpoint.trainedOn;
  const trainedOn = record ? () => record : await firstRecord(divided, host);
  const start = planResumed(settings, { ...divided, trainedOn }, checkpoint, model);
  const origins = column((_, name) => (differs(settings[name], saved[name]) ? 'request' : 'run')) as Plan['origins'];
  return {
    action: 'resume',
    start: {
      ...start,
      plan: { ...start.plan, teacher: await openTeacher({ ...settings, ownModel: stated.ownModel }, divided, host) },
    },
    output,
    origins,
    weights: `${source}, resumed at step ${training.progress.step}`,
    ...found,
  };
}
