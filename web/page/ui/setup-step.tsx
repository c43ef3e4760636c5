import type { JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { type FreezePoints, freezePoints } from '../../../src/models/freezing.ts';
import type { Model } from '../../../src/models/model.ts';
import { findModel, MODELS } from '../../../src/models/registry.ts';
import { recipeToQuery } from '../../../src/settings/arguments.ts';
import { titleOf } from '../../../src/settings/describe.ts';
import { GO_WITH_PLAN } from '../../../src/settings/planned.ts';
import { RECIPES } from '../../../src/settings/recipes.ts';
import type { Settings } from '../../../src/settings/settings.ts';
import { DEFAULTS, GROUPS, namesIn, ROWS, SETTING_NAMES } from '../../../src/settings/settings.ts';
import { inWords, kebabCase, NONE } from '../../../src/util/wording.ts';
import { data } from '../state/data.ts';
import {
  changeQuery,
  choice,
  chooseMeanImage,
  command,
  effectiveQuery,
  faultIn,
  firstWeights,
  isAutomatic,
  isSample,
  query,
  queryOverRecipe,
  recipeQuery,
  resetSettings,
  startFromFile,
  TRAIN_ALL,
} from '../state/settings.ts';
import { Task } from '../state/task.ts';
import { isRunning } from '../state/training.ts';
import { AS_LABELS, labelOf } from '../state/wording.ts';
import { Augmentation } from './augmentation.tsx';
import { ImportNotice, WEIGHTS_FILES } from './import-notice.tsx';
import { FileButton, Notice, Step, TaskState } from './parts.tsx';

type Changes = Readonly<Record<string, string>>;
type Option = readonly [value: string, label: string, changes: Changes | (() => Changes), group?: string];

const IN_SIGHT = ['epochs', 'size', 'batchSize'] as const;
const WITH_CONTROLS = ['model', 'pretrained', 'init', 'cacheFeatures', ...IN_SIGHT];

const choosingWeights = new Task();
const choosingMean = new Task();

const POINTS = new Map<string, FreezePoints>();

function pointsOf(name: string): FreezePoints {
  try {
    if (!POINTS.has(name)) POINTS.set(name, freezePoints(findModel(name)));
    return POINTS.get(name)!;
  } catch {
    // What is wrong with the name is shown under the settings.
    return pointsOf(DEFAULTS.model);
  }
}

/** Another model has other names for the same part. */
function switchModel(model: string, scope?: 'head' | 'lastStage'): Changes {
  const points = pointsOf(model);
  return { model, freeze: scope ? points[scope] : '', ...(!points.hasFeatures && { 'cache-features': '' }) };
}

/** By origin, and within one, those that have pretrained weights first. */
function modelOptions(scope?: 'head' | 'lastStage'): Option[] {
  const place = ({ origin }: Model): number => MODELS.findIndex((model) => model.origin === origin);
  return MODELS.toSorted((a, b) => place(a) - place(b) || Number(!a.pretrained) - Number(!b.pretrained)).map(
    ({ name, origin, pretrained }) => {
      const group = `${origin}, ${pretrained ? 'pretrained' : 'not pretrained'}`;
      return [name, name, () => switchModel(name, scope), group];
    },
  );
}

/** Those of a group must be next to each other. */
function Options({ options }: { options: readonly Option[] }): JSX.Element {
  const itemsOf = (group?: string): JSX.Element[] =>
    options
      .filter(([, , , own]) => own === group)
      .map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ));
  const groups = [...new Set(options.map(([, , , group]) => group))];
  return (
    <>
      {groups.map((group) =>
        group ? (
          <optgroup key={group} label={group}>
            {itemsOf(group)}
          </optgroup>
        ) : (
          itemsOf()
        ),
      )}
    </>
  );
}

function Select({
  label,
  value,
  options,
  disabled,
}: {
  label: string;
  value: string;
  options: readonly Option[];
  disabled?: boolean;
}): JSX.Element {
  return (
    <label class="field">
      <span>{label}</span>
      <select
        value={value}
        disabled={disabled}
        onChange={({ currentTarget }) => {
          const changes = options[currentTarget.selectedIndex]?.[2] ?? {};
          changeQuery(typeof changes === 'function' ? changes() : changes);
        }}
      >
        <Options options={options} />
        {!options.some(([each]) => each === value) && <option value={value}>{value}</option>}
      </select>
    </label>
  );
}

/** Empty, it shows the value that the setting then has. */
function Field({ name, placeholder }: { name: keyof Settings; placeholder?: string }): JSX.Element {
  const [key, fault] = [kebabCase(name), faultIn(name)];
  return (
    <div class="field" title={inWords(ROWS[name].help, AS_LABELS)}>
      <label for={`setting-${key}`}>{labelOf(name)}</label>
      <input
        id={`setting-${key}`}
        value={query.value[key] ?? ''}
        placeholder={placeholder}
        spellcheck={false}
        aria-invalid={fault !== undefined}
        aria-describedby={fault && `fault-${key}`}
        onInput={({ currentTarget }) => changeQuery({ [key]: currentTarget.value.trim() })}
      />
      {fault && <small id={`fault-${key}`}>{fault}</small>}
    </div>
  );
}

function Fields({ names, settings }: { names: readonly (keyof Settings)[]; settings?: Settings }): JSX.Element {
  const shown = Object.fromEntries(recipeToQuery(settings ?? {}));
  return (
    <>
      {names.map((name) => (
        <Field key={name} name={name} placeholder={shown[kebabCase(name)]} />
      ))}
    </>
  );
}

/** Leaves what goes with any backbone. */
function toAutomatic(): Changes {
  const names = SETTING_NAMES.filter((name) => name === 'pretrained' || !GO_WITH_PLAN.includes(name));
  return Object.fromEntries(['recipe', ...names.map(kebabCase)].map((name) => [name, '']));
}

const AUTOMATIC: Option = [
  '',
  'Automatic',
  () => ({ ...toAutomatic(), ...(isSample.value && { recipe: NONE, pretrained: 'true' }) }),
];

function TimeField(): JSX.Element {
  return (
    <label class="field" title="More time buys a better model">
      <span>{labelOf('time')}</span>
      <input
        value={query.value.time ?? ''}
        placeholder="such as 30s or 10m"
        spellcheck={false}
        onInput={({ currentTarget }) => changeQuery({ time: currentTarget.value.trim() })}
      />
    </label>
  );
}

function MainChoices(): JSX.Element {
  const { model = DEFAULTS.model, pretrained = 'true', init, freeze: frozen, recipe = '' } = queryOverRecipe.value;
  const freeze = frozen === undefined || frozen === NONE ? '' : frozen;
  const { head, lastStage, hasFeatures } = pointsOf(model);
  // What the recipe freezes, it decides again for the next model.
  const typed = effectiveQuery.value.freeze;
  const scope = typed === head ? 'head' : typed === lastStage ? 'lastStage' : undefined;
  const weights = init === undefined ? pretrained : 'file';
  return (
    <>
      <Select label="Model" value={isAutomatic.value ? '' : model} options={[AUTOMATIC, ...modelOptions(scope)]} />
      <Select
        label="First weights"
        value={weights}
        options={[
          ['true', 'Pretrained', { pretrained: 'true', init: '' }],
          ['file', 'From a file', { pretrained: '', init: firstWeights.value?.file.name ?? 'weights.safetensors' }],
          ['false', 'Random', { pretrained: 'false', init: '', ...TRAIN_ALL }],
        ]}
      />
      {!isAutomatic.value && (
        <Select
          label="Layers to train"
          value={freeze}
          disabled={weights === 'false' && freeze === ''}
          options={[
            ['', 'Everything (best)', { ...TRAIN_ALL, ...(recipeQuery.value.freeze && { freeze: NONE }) }],
            [lastStage, 'Last stage and head', { ...TRAIN_ALL, freeze: lastStage }],
            [head, 'Head only (fastest)', { freeze: head, 'cache-features': hasFeatures ? 'true' : '' }],
          ]}
        />
      )}
      <Select
        label="Recipe"
        value={recipe}
        options={['', ...RECIPES.keys()].map((name) => [
          name,
          name || 'Default',
          { recipe: name || (isSample.value ? NONE : '') },
        ])}
      />
    </>
  );
}

export function SetupStep(): JSX.Element {
  const chosen = choice.value;
  const settings = 'error' in chosen || chosen.isPlanned ? undefined : chosen.settings;
  const { model = DEFAULTS.model, init, freeze, 'cache-features': caches } = queryOverRecipe.value;
  const more = useRef<HTMLDetailsElement>(null);
  // What is set must not be out of sight.
  const hasChoices = !isAutomatic.value || SETTING_NAMES.some((name) => kebabCase(name) in query.value);
  useEffect(() => {
    if (hasChoices) more.current!.open = true;
  }, [hasChoices]);
  return (
    <Step id="set-up" number={2} title="Set up">
      <fieldset class="plain" aria-label="Settings" disabled={isRunning.value}>
        {isAutomatic.value && (
          <>
            <div class="fields">
              <TimeField />
            </div>
            <p class="hint">Tandem times this device, and takes the strongest pretrained model that fits the time.</p>
          </>
        )}
        <details ref={more}>
          <summary>More settings</summary>
          <div class="stack">
            <div class="fields">
              <MainChoices />
              <Fields names={IN_SIGHT} settings={settings} />
            </div>
            {init !== undefined && (
              <div class="row">
                <FileButton
                  label="Choose the weights"
                  accept={WEIGHTS_FILES}
                  onFiles={([file]) => choosingWeights.attempt('reading the weights', () => startFromFile(file!))}
                />
                <span class="hint">
                  {firstWeights.value?.file.name ??
                    "A Tandem checkpoint, a timm model's safetensors file, Gluon's .params or Chainer's .npz."}
                </span>
              </div>
            )}
            {init !== undefined && (
              <ImportNotice imported={firstWeights.value?.imported} hasMeanImage={'mean-image' in query.value} />
            )}
            {(freeze === pointsOf(model).head || caches !== undefined) && (
              <label class="row">
                <input
                  type="checkbox"
                  checked={caches === 'true'}
                  onChange={({ currentTarget }) =>
                    changeQuery({ 'cache-features': currentTarget.checked ? 'true' : '' })
                  }
                />
                Compute features once, without augmentation, so that later epochs take moments
              </label>
            )}
            {init !== undefined && <TaskState task={choosingWeights} />}
            <details>
              <summary>Every other setting</summary>
              {GROUPS.filter((group) => group !== 'distillation').map((group) => (
                <section key={group}>
                  <h3>{titleOf(group)}</h3>
                  <div class="fields">
                    <Fields
                      names={namesIn(group).filter((name) => !WITH_CONTROLS.includes(name))}
                      settings={settings}
                    />
                  </div>
                </section>
              ))}
              <div class="row">
                <FileButton
                  label="Choose a mean image"
                  accept=".npy"
                  onFiles={([file]) => choosingMean.attempt('reading the mean image', () => chooseMeanImage(file!))}
                />
                <span class="hint">A .npy image to subtract in place of the mean.</span>
              </div>
              <TaskState task={choosingMean} />
            </details>
          </div>
        </details>
      </fieldset>
      {'error' in chosen && (
        <Notice tone="error">
          {chosen.error}{' '}
          <button type="button" class="quiet" onClick={resetSettings}>
            Reset the settings
          </button>
        </Notice>
      )}
      {settings && data.value && !data.value.obstacle && !settings.cacheFeatures && (
        <Augmentation settings={settings} />
      )}
      {command.value && (
        <div class="command">
          <span class="hint">The same run on the command line</span>
          <code>{command.value}</code>
          <button type="button" class="quiet" onClick={() => navigator.clipboard.writeText(command.value!)}>
            Copy
          </button>
        </div>
      )}
    </Step>
  );
}
