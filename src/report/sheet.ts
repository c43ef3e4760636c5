// A preview as one image: a row for each sample, with evaluation's view and then training's.

import { type Picture, paste } from '../augment/picture.ts';
import { squashedTo, transformed } from '../augment/transform.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import type { Draw, PreviewRow } from './preview.ts';

export interface Sheet extends Picture {
  /** An SVG of the same size, to lay over it. */
  readonly captions: string;
}

interface SheetWording {
  readonly classes: readonly string[];
  /** Above evaluation's column, and above the others. */
  readonly headings: readonly [string, string];
  readonly fontFamily: string;
}

/** Smaller views are enlarged by a whole factor, which keeps their pixels distinct. */
const LEAST_SIDE = 128;
const GAP = 6;
const MARGIN = 16;
const LINE = { height: 24, baseline: 16, fontSize: 13 };
const WHITE = 255;

/** XML cannot hold control characters, even by number. */
function asXmlText(text: string): string {
  return text.replace(/[\p{Cc}\ufffe\uffff]/gu, ' ').replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** An inner SVG cuts off what is too long for it. */
function caption(text: string, left: number, top: number, width: number): string {
  const box = `x="${left}" y="${top}" width="${width}" height="${LINE.height}"`;
  return `<svg ${box}><text y="${LINE.baseline}">${asXmlText(text)}</text></svg>`;
}

/** There must be a row. */
export function drawSheet(rows: readonly PreviewRow[], { classes, headings, fontFamily }: SheetWording): Sheet {
  const views = [rows[0]!.evaluated, ...rows[0]!.draws];
  const zoom = Math.ceil(LEAST_SIDE / Math.max(...views.flatMap(({ width, height }) => [width, height])));
  const widths = views.map((view) => Math.max(LEAST_SIDE, zoom * view.width));
  const lefts = [MARGIN];
  for (const [column, width] of widths.entries()) lefts.push(lefts[column]! + width + (column === 0 ? MARGIN : GAP));
  const viewHeight = zoom * Math.max(...views.map(({ height }) => height));
  const topOf = (row: number): number => GAP + LINE.height + row * (viewHeight + LINE.height + GAP);

  const [width, height] = [lefts.at(-1)! - GAP + MARGIN, topOf(rows.length)];
  const sheet = { width, height, data: new Uint8Array(width * height * 3).fill(WHITE) };
  const captions = [
    caption(headings[0], lefts[0]!, GAP, lefts[1]! - MARGIN),
    caption(headings[1], lefts[1]!, GAP, width - lefts[1]!),
  ];
  const nameOf = (label: number): string => classLabel(classes[label] ?? 'no label');
  const mixOf = ({ partner }: Draw): string =>
    partner ? `with ${Math.round(100 * partner.share) || '<1'}% ${nameOf(partner.label)}` : '';
  for (const [row, { label, evaluated, draws }] of rows.entries()) {
    for (const [column, view] of [evaluated, ...draws].entries()) {
      const enlarged = { ...squashedTo([zoom * view.height, zoom * view.width]), interpolation: 'nearest' } as const;
      paste(transformed(view, enlarged), sheet, lefts[column]!, topOf(row));
      const text = column === 0 ? nameOf(label) : mixOf(view);
      if (text) captions.push(caption(text, lefts[column]!, topOf(row) + zoom * view.height, widths[column]!));
    }
  }
  const style = `font-family="${fontFamily}" font-size="${LINE.fontSize}"`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" ${style}>`;
  return { ...sheet, captions: `${svg}${captions.join('')}</svg>` };
}
