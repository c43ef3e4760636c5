// An image turned about its centre and laid on a grey canvas. The geometry is that of Pillow's `rotate`.

import type { Pair } from '../graph/shape.ts';
import type { Random } from '../util/random.ts';
import type { Box, Dimensions, Picture } from './picture.ts';
import { samplerOf } from './warp.ts';

export interface CanvasOptions {
  /** The most whole degrees by which an image is turned, either way. */
  readonly rotation: number;
  /** Otherwise a turned image keeps its size and loses its corners. */
  readonly rotationExpands: boolean;
  /** Half of the images lie somewhere on a canvas up to this many times as large per side. */
  readonly zoomOut: number;
  /** The darkest and lightest grey for what the image leaves bare. */
  readonly fill: Pair;
}

interface Canvas extends Dimensions {
  /** Anticlockwise. */
  readonly degrees: number;
  /** Where the turned image lies. */
  readonly frame: Box;
  readonly grey: number;
}

const ZOOM_OUT_CHANCE = 0.5;

/** Exact at quarter turns. */
function cosineAndSine(degrees: number): Pair {
  const radians = (degrees * Math.PI) / 180;
  const round = degrees % 90 === 0 ? Math.round : Number;
  return [round(Math.cos(radians)), round(Math.sin(radians))];
}

/** The size that holds all of a turned image. */
export function turnedSize({ width, height }: Dimensions, degrees: number): Dimensions {
  const [cosine, sine] = cosineAndSine(degrees).map(Math.abs) as [number, number];
  const side = (length: number, other: number): number => {
    const extent = length * cosine + other * sine;
    return degrees % 90 === 0 ? extent : Math.ceil((length + extent) / 2) - Math.floor((length - extent) / 2);
  };
  return { width: side(width, height), height: side(height, width) };
}

export function drawGrey({ fill: [darkest, lightest] }: CanvasOptions, random: Random): number {
  return darkest + random.below(lightest - darkest + 1);
}

/** Null where the image stays as it is. */
export function randomCanvas(picture: Dimensions, options: CanvasOptions, random: Random): Canvas | null {
  const wholeNumber = (least: number, most: number): number => least + random.below(most - least + 1);
  const degrees = wholeNumber(-options.rotation, options.rotation);
  const zoom = random.uniform() < ZOOM_OUT_CHANCE ? random.uniform(1, options.zoomOut) : 1;
  if (degrees === 0 && zoom === 1) return null;
  const turned = options.rotationExpands ? turnedSize(picture, degrees) : picture;
  const [width, height] = [Math.floor(turned.width * zoom), Math.floor(turned.height * zoom)];
  const [left, top] = [wholeNumber(0, width - turned.width), wholeNumber(0, height - turned.height)];
  const frame = { left, top, width: turned.width, height: turned.height };
  return { width, height, degrees, frame, grey: drawGrey(options, random) };
}

/** Draws one box of the canvas, since a crop needs no more. Sampling is bilinear. */
export function drawCanvas(picture: Picture, { degrees, frame, grey }: Canvas, box: Box): Picture {
  const result = new Uint8Array(box.width * box.height * 3).fill(grey);
  const [cosine, sine] = cosineAndSine(degrees);
  const [left, right] = [Math.max(box.left, frame.left), Math.min(box.left + box.width, frame.left + frame.width)];
  const [top, bottom] = [Math.max(box.top, frame.top), Math.min(box.top + box.height, frame.top + frame.height)];
  const { points, draw } = samplerOf(picture, 'bilinear', Math.max(0, right - left), 0.5);
  for (let row = top; row < bottom; row++) {
    const down = row + 0.5 - frame.top - frame.height / 2;
    for (let column = left, at = 0; column < right; column++, at += 2) {
      const across = column + 0.5 - frame.left - frame.width / 2;
      points[at] = across * cosine - down * sine + picture.width / 2;
      points[at + 1] = across * sine + down * cosine + picture.height / 2;
    }
    draw(result.subarray(((row - box.top) * box.width + left - box.left) * 3));
  }
  return { width: box.width, height: box.height, data: result };
}
