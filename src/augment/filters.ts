// Which source pixels each resized pixel reads, and with what weights, by Pillow's rules or OpenCV's.

export const INTERPOLATIONS = ['bilinear', 'bicubic', 'lanczos', 'box', 'nearest'] as const;
export type Interpolation = (typeof INTERPOLATIONS)[number];

/** Pillow widens its filters when it shrinks an image. OpenCV does not, so its images are sharper and alias. */
export const RESIZERS = ['pillow', 'opencv'] as const;
export type Resizer = (typeof RESIZERS)[number];

export interface Filter {
  /** How far from its centre an output pixel reads, where `step` source pixels make one of the output. */
  reach(step: number): number;
  /** Of the source pixel whose centre lies `distance` after the output pixel's. The weights need not sum to 1. */
  weight(distance: number, step: number): number;
  /** Whether the pixels at the edges go on beyond them. Otherwise nothing there is read. */
  readonly repeatsEdges: boolean;
}

type Kernel = (x: number) => number;

const triangle: Kernel = (x) => Math.max(0, 1 - Math.abs(x));
const box: Kernel = (x) => (x > -0.5 && x <= 0.5 ? 1 : 0);
const sinc: Kernel = (x) => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x));

function lanczos(radius: number): Kernel {
  return (x) => (Math.abs(x) < radius ? sinc(x) * sinc(x / radius) : 0);
}

/** Keys' cubic. */
function cubic(a: number): Kernel {
  return (signed) => {
    const x = Math.abs(signed);
    return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
  };
}

function widened(radius: number, kernel: Kernel): Filter {
  return {
    reach: (step) => radius * Math.max(1, step),
    weight: (distance, step) => kernel(distance / Math.max(1, step)),
    repeatsEdges: false,
  };
}

function fixed(radius: number, kernel: Kernel): Filter {
  return { reach: () => radius, weight: kernel, repeatsEdges: true };
}

/** Keeps rounding errors from deciding a tie between two pixels. */
const NUDGE = 1e-9;

export const FILTERS: Record<Resizer, Record<Interpolation, Filter>> = {
  pillow: {
    bilinear: widened(1, triangle),
    bicubic: widened(2, cubic(-0.5)),
    lanczos: widened(3, lanczos(3)),
    box: widened(0.5, box),
    nearest: fixed(1, (x) => box(x - NUDGE)),
  },
  opencv: {
    bilinear: fixed(1, triangle),
    bicubic: fixed(2, cubic(-0.75)),
    lanczos: fixed(4, lanczos(4)),
    // Its "area": the part of the source pixel that the output pixel covers.
    box: {
      reach: (step) => (step + 1) / 2,
      weight: (x, step) => Math.max(0, Math.min(x + 0.5, step / 2) - Math.max(x - 0.5, -step / 2)),
      repeatsEdges: false,
    },
    // The pixel under the output pixel's corner, not its centre.
    nearest: {
      reach: (step) => step / 2 + 1,
      weight: (x, step) => box(x + step / 2 - NUDGE),
      repeatsEdges: false,
    },
  },
};
