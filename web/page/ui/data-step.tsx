import { useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { areTooMany } from '../../../src/data/batches/unreadable.ts';
import { counted, grouped } from '../../../src/util/format.ts';
import { openDrop, openFiles, openGenerated, openHandle, openServed } from '../../host/data/open.ts';
import type { Source } from '../../host/data/source.ts';
import {
  checkedShare,
  checkPictures,
  chooseData,
  chooseValidation,
  data,
  opening,
  unreadable,
  validation,
} from '../state/data.ts';
import { isEditing, toggleEditor } from '../state/handmade.ts';
import { served } from '../state/runs.ts';
import { isRunning } from '../state/training.ts';
import { Audit } from './audit.tsx';
import { Handmade } from './handmade.tsx';
import { DropZone, FileButton, Notice, Progress, Step, TaskState } from './parts.tsx';
import { Thumbnail } from './pictures.tsx';

type Data = NonNullable<typeof data.value>;

const CLASSES_AT_FIRST = 12;
const MOST_PROBLEMS = 200;

function Problems({ problems, problemCount, train, val }: Data): JSX.Element {
  const broken = [...unreadable.value.values()].map(({ file, problem }) => ({
    file,
    problem: `${problem}, so it is skipped`,
  }));
  const count = problemCount + broken.length;
  const share = checkedShare.value;
  return (
    <>
      {count > 0 && (
        <details class="notice warning" open={count <= 5}>
          <summary>
            {counted(count, 'problem')}.{' '}
            {areTooMany(broken.length, train + val)
              ? 'Too many images are broken for training to skip'
              : 'Training skips broken images, unless they are over 5% of those for training or for validation'}
            ; mend or remove them, and choose the images again.
          </summary>
          <ul>
            {[...broken, ...problems].slice(0, MOST_PROBLEMS).map(({ file, problem }) => (
              <li key={file + problem}>
                <code>{file}</code> {problem}.
              </li>
            ))}
            {count > MOST_PROBLEMS && <li>And {grouped(count - MOST_PROBLEMS)} more.</li>}
          </ul>
        </details>
      )}
      {share === null && !isRunning.value && (
        <div>
          <button type="button" onClick={checkPictures}>
            Check every image
          </button>
        </div>
      )}
      {share !== null && share < 1 && (
        <Progress name="checking the images, which need not finish before you train" share={share} />
      )}
      {share === 1 && count === 0 && <p class="hint">Every image opens, and no problem was found.</p>}
    </>
  );
}

function Validation(): JSX.Element {
  const chosen = validation.value;
  const disabled = isRunning.value || opening.activity.value !== null;
  const pick = (files: FileList): Promise<void> => chooseValidation((onProgress) => openFiles(files, onProgress));
  return chosen ? (
    <div class="row">
      <span>
        Validating on <strong>{chosen.origin.root}</strong>: {counted(chosen.count, 'image')}.
      </span>
      <button type="button" class="quiet" disabled={disabled} onClick={() => chooseValidation()}>
        Remove it
      </button>
    </div>
  ) : (
    <div class="row">
      <span class="hint">To validate on other images:</span>
      <FileButton label="Choose a validation folder" kind="folder" disabled={disabled} onFiles={pick} />
      <FileButton label="Choose validation files" kind="many" disabled={disabled} onFiles={pick} />
    </div>
  );
}

function Summary(open: Data): JSX.Element {
  const { origin, layout, classes, train, val, source, obstacle } = open;
  const showsAll = useSignal(false);
  const pictured = classes.filter(({ examples }) => examples.length > 0);
  const split = validation.value
    ? `${grouped(train)} for training`
    : val > 0
      ? `${grouped(train)} for training and ${grouped(val)} for validation`
      : 'each scored only while it is held out';
  return (
    <>
      <p>
        <strong>{origin.root}</strong> ({layout}): {counted(classes.length, 'class', 'classes')},{' '}
        {counted(train + val, 'image')}, {split}.
      </p>
      {obstacle && (
        <Notice tone="error">
          {obstacle.file} {obstacle.problem}.
        </Notice>
      )}
      <ul class="classes">
        {pictured.slice(0, showsAll.value ? undefined : CLASSES_AT_FIRST).map(({ name, examples, ...counts }) => (
          <li key={`${name} ${examples[0]}`}>
            <div class="strip">
              {examples.map((file) => (
                <Thumbnail key={file} of={{ source, file }} alt={file} />
              ))}
            </div>
            <span class="name" title={name}>
              {name}
            </span>
            <span class="hint">{grouped(counts.train + counts.val)}</span>
          </li>
        ))}
      </ul>
      {pictured.length > CLASSES_AT_FIRST && (
        <div>
          <button type="button" onClick={() => (showsAll.value = !showsAll.value)}>
            {showsAll.value ? 'Show fewer' : `Show all ${pictured.length} classes`}
          </button>
        </div>
      )}
      <Validation />
      <Problems {...open} />
      {!open.isMultiLabel && !obstacle && <Audit />}
    </>
  );
}

export function DataStep(): JSX.Element {
  const isBusy = isRunning.value || opening.activity.value !== null;
  const pick = (files: FileList): Promise<void> => chooseData((onProgress) => openFiles(files, onProgress));
  const picked = useSignal<Source | undefined>(undefined);
  const takeHandle = (handle: FileSystemDirectoryHandle): Promise<void> =>
    chooseData(async (onProgress) => {
      const opened = await openHandle(handle, onProgress);
      picked.value = opened.source;
      return opened;
    });
  return (
    <Step id="data" number={1} title="Data">
      <DropZone
        label="Images to train on"
        disabled={isBusy}
        onDrop={(transfer) => chooseData((onProgress) => openDrop(transfer, onProgress))}
      >
        {!data.value && (
          <>
            <p class="lead">Drop a folder or an archive here</p>
            <p class="hint">
              One folder of images for each class, images with a list of their labels, RecordIO files, or Food-101's
              layout. Your browser may say "upload", but nothing leaves this machine.
            </p>
          </>
        )}
        <div class="row centred">
          <FileButton
            label="Choose a folder"
            kind="folder"
            class={data.value ? '' : 'primary'}
            onFiles={pick}
            onFolder={takeHandle}
          />
          <FileButton label="Choose an archive" accept=".zip,.tar,.gz,.tgz" onFiles={pick} />
          <FileButton
            label="Choose RecordIO files or shards"
            kind="many"
            accept=".rec,.idx,.txt,.tar,.index,.json"
            onFiles={pick}
          />
          <button type="button" aria-expanded={isEditing.value} onClick={toggleEditor}>
            Make classes by hand
          </button>
          <button type="button" onClick={() => chooseData(async () => openGenerated())}>
            Try the sample
          </button>
          {served.value.datasets.map((dataset) => (
            <button key={dataset.url} type="button" onClick={() => chooseData(async () => openServed(dataset))}>
              Use {dataset.name} from the server
            </button>
          ))}
        </div>
      </DropZone>
      {isEditing.value && !isRunning.value && <Handmade />}
      <TaskState task={opening} />
      {data.value && data.value.source === picked.value && (
        <div class="row">
          <span class="hint">
            This browser's folder picker hides names with any of <code>{'<>:"\\|?*'}</code>. If yours have those, drop
            the folder, or
          </span>
          <FileButton label="List every file" kind="folder" class="quiet" disabled={isBusy} onFiles={pick} />
        </div>
      )}
      {data.value && <Summary {...data.value} />}
    </Step>
  );
}
