import { useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { bestRow, epochsDone, isFinished, keptScores, type LogRow } from '../../../src/checkpoint/progress.ts';
import { validationTrace } from '../../../src/report/curves.ts';
import type { ServedRun } from '../../../src/report/served.ts';
import { recipeToQuery } from '../../../src/settings/arguments.ts';
import { listSome } from '../../../src/util/errors.ts';
import { percent } from '../../../src/util/format.ts';
import type { ListedRun } from '../engine/runs.ts';
import { data, opening, validation } from '../state/data.ts';
import {
  deleteRun,
  isContactLost,
  isResumable,
  managing,
  openServedCheckpoint,
  renameRun,
  runs,
  served,
  shownId,
  showRun,
} from '../state/runs.ts';
import { brokenOff, forgetBrokenOff, isRunning, startAgain } from '../state/training.ts';
import { Curves } from './curves.tsx';
import { Notice, Scroll, Step, TaskState } from './parts.tsx';

interface Row extends Pick<ServedRun, 'name' | 'model' | 'epochs'> {
  readonly key: string;
  readonly log: readonly LogRow[];
  /** When or where it ran. */
  readonly place: string;
  /** The settings that tell it from the other runs of its model. */
  readonly differences?: string;
  readonly state: string;
  readonly actions: JSX.Element;
  /** Its curves are drawn unless they are turned off. */
  readonly isWatched?: boolean;
}

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' });

const MOST_DIFFERENCES = 6;

function differencesOf({ model, training }: ListedRun): string {
  const others = runs.value.flatMap((run) =>
    run.model === model && run.training ? [new Map(recipeToQuery(run.training.settings))] : [],
  );
  const differing = recipeToQuery(training?.settings ?? {}).filter(([name, text]) =>
    others.some((other) => other.get(name) !== text),
  );
  return listSome(
    differing.map((pair) => pair.join(' ')),
    MOST_DIFFERENCES,
  );
}

function brokenOffRow(run: NonNullable<typeof brokenOff.value>): Row {
  const hasData = data.value?.origin.root === run.name && validation.value?.origin.root === run.val;
  return {
    ...{ key: 'broken off', name: run.name, model: run.query.model ?? '', epochs: 0, log: [], state: 'not yet saved' },
    place: hasData
      ? 'broken off by a reload'
      : `broken off by a reload: choose ${run.name}${run.val ? `, and ${run.val} for validation,` : ''} again`,
    actions: (
      <>
        <button
          type="button"
          disabled={!hasData || isRunning.value}
          onClick={() => {
            location.hash = 'train';
            void startAgain(run);
          }}
        >
          Start again
        </button>
        <button type="button" class="quiet" onClick={forgetBrokenOff}>
          Delete
        </button>
      </>
    ),
  };
}

function storedRow(run: ListedRun): Row {
  const { id, name, model, training, isLocked } = run;
  const remove = (): unknown =>
    confirm(
      `Delete the ${model} run on ${name} of ${WHEN.format(run.savedAt)}, and any copy of images that only it uses?`,
    ) && deleteRun(run);
  const rename = (): unknown => {
    const given = prompt('A name for this run', name)?.trim();
    return given && renameRun(run, given);
  };
  return {
    ...{ key: id, name, model, epochs: training?.settings.epochs ?? 0, log: training?.progress.log ?? [] },
    place: WHEN.format(run.savedAt),
    differences: differencesOf(run),
    state: isLocked ? 'training' : !training ? 'weights' : isResumable(run) ? 'stopped' : 'finished',
    actions: (
      <>
        <button
          type="button"
          disabled={isRunning.value || opening.activity.value !== null || id === shownId.value}
          onClick={() => showRun(run).then(() => (location.hash = 'train'))}
        >
          Reopen
        </button>
        <button type="button" class="quiet" onClick={rename}>
          Rename
        </button>
        <button type="button" class="quiet" disabled={isLocked} onClick={remove}>
          Delete
        </button>
      </>
    ),
  };
}

/** Their curves stay when they finish. */
const seenLive = new Set<string>();

function servedRow(run: ServedRun): Row {
  const { name, isLive, log, epochs, patience = null, checkpoints } = run;
  if (isLive) seenLive.add(name);
  const open = (which: 'best' | 'last'): JSX.Element | null => {
    const url = checkpoints[which];
    const onClick = (): Promise<void> => openServedCheckpoint(url!, `${name}/${which}`);
    return url ? (
      <button type="button" disabled={isRunning.value} onClick={onClick}>
        Open {which}
      </button>
    ) : null;
  };
  return {
    ...run,
    key: `served ${name}`,
    place: `on the server: ${run.device}`,
    state: isLive
      ? isContactLost.value
        ? 'contact lost'
        : 'training'
      : isFinished({ log }, { epochs, patience })
        ? 'finished'
        : 'stopped',
    actions: (
      <>
        {open('best')}
        {open('last')}
      </>
    ),
    isWatched: seenLive.has(name),
  };
}

function bestTop1(log: readonly LogRow[]): string {
  const best = bestRow(log);
  const { map, top1 = null } = best ? keptScores(best) : {};
  return map === undefined ? percent(top1) : `${percent(map)} mAP`;
}

export function RunsList(): JSX.Element {
  const ticks = useSignal<Readonly<Record<string, boolean>>>({});
  const rows = [
    ...(brokenOff.value ? [brokenOffRow(brokenOff.value)] : []),
    ...runs.value.map(storedRow),
    ...served.value.runs.map(servedRow),
  ];
  const isTicked = ({ key, isWatched = false }: Row): boolean => ticks.value[key] ?? isWatched;
  const compared = rows.filter(isTicked);
  return (
    <Step id="runs" title="Runs">
      {rows.length === 0 ? (
        <p class="hint">Runs are saved in this browser as they go, and are listed here.</p>
      ) : (
        <Scroll label="The runs">
          <table aria-label="Runs" class="runs">
            <thead>
              <tr>
                <th>Compare</th>
                <th>Model</th>
                <th>Epochs</th>
                <th>Best score</th>
                <th>State</th>
                <td />
              </tr>
            </thead>
            <tbody>
              {rows.map((row) => (
                <tr key={row.key}>
                  <th>
                    <label>
                      <input
                        type="checkbox"
                        checked={isTicked(row)}
                        disabled={row.epochs === 0}
                        onChange={() => (ticks.value = { ...ticks.value, [row.key]: !isTicked(row) })}
                      />
                      <span>
                        {row.name} <span class="hint">{row.place}</span>
                        {row.differences && <span class="hint">{row.differences}</span>}
                      </span>
                    </label>
                  </th>
                  <td>{row.model}</td>
                  <td>{row.epochs > 0 ? `${epochsDone(row)} / ${row.epochs}` : '-'}</td>
                  <td>{bestTop1(row.log)}</td>
                  <td>{row.state}</td>
                  <td>
                    <div class="row">{row.actions}</div>
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </Scroll>
      )}
      {isContactLost.value && served.value.runs.length > 0 && (
        <Notice tone="warning">
          Contact with the server is lost, so its runs are shown as they last were. Check that "tandem serve" still
          runs.
        </Notice>
      )}
      <TaskState task={managing} />
      {compared.length > 0 && (
        <>
          <h3>On the validation images</h3>
          <Curves
            epochs={Math.max(...compared.map(({ epochs }) => epochs))}
            traces={compared.map(({ name, model, log }, at) => validationTrace(`${at + 1}. ${name}, ${model}`, log))}
          />
        </>
      )}
    </Step>
  );
}
