import { useSignal } from '@preact/signals';
import type { JSX } from 'preact';
import { useEffect, useMemo, useRef } from 'preact/hooks';
import { classLabel } from '../../../src/data/labels/imagenet.ts';
import type { Explanation } from '../../../src/report/activation-map.ts';
import { percent } from '../../../src/util/format.ts';
import type { ListedRun } from '../engine/runs.ts';
import { engine } from '../state/engine.ts';
import { options } from '../state/settings.ts';
import { Task } from '../state/task.ts';
import { DropZone, FileButton, Notice, TaskState } from './parts.tsx';
import { PictureView, Pixels } from './pictures.tsx';
import { type Capture, Webcam } from './webcam.tsx';

const FRAME_MILLISECONDS = 100;
/** Of the shade over what counts least. */
const DARKEST = 200;

function Answer({ predictions, view, maps, classes }: Explanation & { classes: readonly string[] }): JSX.Element {
  const chosen = useSignal(0);
  const map = maps[chosen.value]!;
  const nameOf = (at: number): string => classLabel(classes[predictions[at]!.index]!);
  const shade = (pixel: number, channel: number): number => (channel === 3 ? DARKEST * (1 - map.values[pixel]!) : 0);
  return (
    <div class="answer">
      <figure>
        <PictureView picture={view} label="What the model saw" />
        <figcaption class="hint">What the model saw</figcaption>
      </figure>
      {map.values.length === 1 ? (
        <p class="hint">
          At this size the model's last feature map is a single cell, so it cannot show where it looked. Train at a
          larger size for a map.
        </p>
      ) : (
        <figure>
          <div class="layers">
            <PictureView picture={view} label="The image as the model sees it" />
            <Pixels width={map.width} height={map.height} of={map} colour={shade} label="Class activation map" />
          </div>
          <figcaption class="hint">Bright parts speak for {nameOf(chosen.value)}</figcaption>
        </figure>
      )}
      <ol aria-label="Predictions">
        {predictions.map(({ index, probability, isPresent }, at) => (
          <li key={index}>
            <button
              type="button"
              aria-pressed={at === chosen.value}
              style={{ '--share': percent(probability) }}
              onClick={() => (chosen.value = at)}
            >
              <span class="name">{nameOf(at)}</span>
              <span>
                {isPresent && 'present, '}
                {percent(probability)}
              </span>
            </button>
          </li>
        ))}
      </ol>
    </div>
  );
}

/** Hands over frame after frame while it is shown, until one fails. */
function Frames({ capture, onFrame }: { capture: Capture; onFrame(frame: Blob): Promise<boolean> }): null {
  useEffect(() => {
    let isShown = true;
    const next = async (): Promise<void> => {
      const frame = isShown && (await capture());
      if (isShown && (!frame || (await onFrame(frame)))) setTimeout(next, FRAME_MILLISECONDS);
    };
    void next();
    return () => {
      isShown = false;
    };
  }, []);
  return null;
}

export function Predict({ run }: { run: ListedRun }): JSX.Element {
  const task = useMemo(() => new Task(), []);
  const answer = useSignal<Explanation | undefined>(undefined);
  const isFilming = useSignal(false);
  const taken = useRef<File | undefined>(undefined);
  const predict = async (picture: Blob, name: string): Promise<boolean> => {
    answer.value = await task.attempt('looking', () => engine.explain(run.id, options.value, picture, name));
    return answer.value !== undefined;
  };
  const take = ([file]: FileList): void => {
    if (!file) return;
    isFilming.value = false;
    answer.value = undefined;
    taken.current = file;
    void predict(file, file.name);
  };
  // A run that trains on has other weights with each save.
  useEffect(() => {
    if (taken.current && !isFilming.value) void predict(taken.current, taken.current.name);
  }, [run.savedAt]);
  return (
    <>
      <DropZone label="An image to classify" onDrop={({ files }) => take(files)}>
        <div class="row centred">
          <span>Drop an image to try the model</span>
          <FileButton label="Choose an image" accept="image/*" onFiles={take} />
          <button
            type="button"
            aria-pressed={isFilming.value}
            onClick={() => ([isFilming.value, taken.current] = [!isFilming.value, undefined])}
          >
            Use the webcam
          </button>
        </div>
        {isFilming.value && (
          <Webcam>
            {(capture) => <Frames capture={capture} onFrame={(frame) => predict(frame, "The webcam's image")} />}
          </Webcam>
        )}
      </DropZone>
      <TaskState task={task} isQuiet={answer.value !== undefined} />
      {answer.value?.isNovel && (
        <Notice tone="info">It may be none of these: this image is unlike those that the model was trained on.</Notice>
      )}
      {answer.value && <Answer {...answer.value} classes={run.classes} />}
    </>
  );
}
