// Long lists of images and of classes.

import { useSignal } from '@preact/signals';
import type { ComponentChildren, JSX } from 'preact';
import type { Verdict } from '../../../src/report/analysis.ts';
import { grouped } from '../../../src/util/format.ts';
import { Scroll } from './parts.tsx';

export interface Judged {
  readonly verdicts: readonly Verdict[];
  readonly classes: readonly string[];
}

export interface Pictured extends Judged {
  pictureOf(file: string): JSX.Element;
}

const PICTURES = { first: 24, more: 72 };

export function Gallery<Item extends { readonly file: string }>({
  items,
  children,
}: {
  items: readonly Item[];
  children(item: Item): ComponentChildren;
}): JSX.Element {
  const shown = useSignal(PICTURES.first);
  return (
    <>
      <ul class="gallery">
        {items.slice(0, shown.value).map((item) => (
          <li key={item.file}>{children(item)}</li>
        ))}
      </ul>
      {items.length > shown.value && (
        <button type="button" class="quiet" onClick={() => (shown.value += PICTURES.more)}>
          Show more of the {grouped(items.length)}
        </button>
      )}
    </>
  );
}

/** Each row begins with a class's name. */
export function ClassTable({
  label,
  titles,
  rows,
}: {
  label: string;
  titles: readonly string[];
  rows: readonly string[][];
}): JSX.Element {
  return (
    <Scroll label={label} class="per-class">
      <table aria-label={label}>
        <thead>
          <tr>
            {['Class', ...titles].map((title) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([name, ...cells], row) => (
            <tr key={row}>
              <th>{name}</th>
              {cells.map((cell, at) => (
                <td key={titles[at]}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Scroll>
  );
}
