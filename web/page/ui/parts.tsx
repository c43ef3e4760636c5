// Small pieces that every step uses.

import { useSignal } from '@preact/signals';
import type { ComponentChildren, JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Activity, Task } from '../state/task.ts';

interface Parent {
  readonly children: ComponentChildren;
}

export function Step({
  id,
  number,
  title,
  children,
}: Parent & { id: string; number?: number; title: string }): JSX.Element {
  return (
    <section id={id} class="step" aria-labelledby={`${id}-title`}>
      <h2 id={`${id}-title`}>
        {number && (
          <span class="number" aria-hidden="true">
            {number}
          </span>
        )}
        {title}
      </h2>
      {children}
    </section>
  );
}

export function Notice({ tone, children }: Parent & { tone: 'error' | 'warning' | 'info' }): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === 'info' ? 'status' : 'alert'}>
      {children}
    </div>
  );
}

/** It takes the focus, so that the keyboard can scroll it. */
export function Scroll({ label, class: kind = '', children }: Parent & { label: string; class?: string }): JSX.Element {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: WCAG 2.1.1 asks it of what scrolls.
    <section class={`scroll ${kind}`} aria-label={`${label}, which scrolls`} tabIndex={0}>
      {children}
    </section>
  );
}

export function Progress({ name, share }: Activity): JSX.Element {
  return (
    <label class="progress">
      <span>{name}…</span>
      <progress key={share === undefined} value={share} />
    </label>
  );
}

export function TaskState({ task, isQuiet }: { task: Task; isQuiet?: boolean }): JSX.Element {
  return (
    <>
      {task.activity.value && !isQuiet && <Progress {...task.activity.value} />}
      {task.error.value && <Notice tone="error">{task.error.value}</Notice>}
    </>
  );
}

interface FileButtonProps {
  readonly label: string;
  readonly kind?: 'folder' | 'many';
  readonly accept?: string;
  readonly class?: string;
  readonly disabled?: boolean;
  onFiles(files: FileList): unknown;
  /** Where the browser has a directory picker, which unlike an input does not first list every file. */
  onFolder?(folder: FileSystemDirectoryHandle): unknown;
}

// Chromium's addition, which the DOM's types lack.
type Picking = { showDirectoryPicker?(): Promise<FileSystemDirectoryHandle> };

export function FileButton({ label, kind, accept, onFiles, onFolder, ...rest }: FileButtonProps): JSX.Element {
  const input = useRef<HTMLInputElement>(null);
  const take = async ({ currentTarget }: { currentTarget: HTMLInputElement }): Promise<void> => {
    const files = currentTarget.files!;
    if (files.length > 0 || kind === 'folder') await onFiles(files);
    // So that the same choice can be made again. It empties the list.
    currentTarget.value = '';
  };
  const open = (): unknown =>
    (onFolder &&
      (window as Picking).showDirectoryPicker?.().then(onFolder, ({ name }: Error) => {
        // A frame of another origin may not use it.
        if (name !== 'AbortError') input.current!.click();
      })) ??
    input.current!.click();
  const picks = { multiple: kind === 'many', ...(kind === 'folder' && { webkitdirectory: true }) };
  return (
    <>
      <button type="button" {...rest} onClick={open}>
        {label}
      </button>
      <input ref={input} type="file" hidden aria-label={label} accept={accept} {...picks} onChange={take} />
    </>
  );
}

/** Its buttons do the same for the keyboard. */
export function DropZone({
  label,
  disabled,
  onDrop,
  children,
}: Parent & { label: string; disabled?: boolean; onDrop(transfer: DataTransfer): void }): JSX.Element {
  const isOver = useSignal(false);
  const handle = (event: DragEvent): void => {
    event.preventDefault();
    isOver.value = event.type === 'dragover' && !disabled;
    if (event.type === 'drop' && !disabled) onDrop(event.dataTransfer!);
  };
  return (
    <fieldset
      class={isOver.value ? 'drop over' : 'drop'}
      aria-label={label}
      disabled={disabled}
      onDragOver={handle}
      onDragLeave={handle}
      onDrop={handle}
    >
      {children}
    </fieldset>
  );
}
