// What `tandem eval --json` prints. The libraries give this type, so it must keep working in every later release.

/** Accuracies are fractions. */
export interface Evaluation {
  /** The images that were scored. */
  readonly count: number;
  readonly loss: number;
  readonly top1: number;
  /** Null with five classes or fewer. */
  readonly top5: number | null;
  /** Wilson's, at 95%. */
  readonly top1Interval: readonly [number, number];
  readonly calibrationError: number;
  /** The mean over the classes. */
  readonly f1: number;
  /** These two are there where the classes are uneven. The weakest class comes first. */
  readonly balanced?: number;
  readonly recalls?: readonly { readonly class: string; readonly count: number; readonly recall: number }[];
  /** These two are there for a multi-label model: the mean average precision, and each class's scores. */
  readonly map?: number;
  readonly labels?: readonly {
    readonly class: string;
    readonly count: number;
    /** Null where there is nothing to divide by. */
    readonly averagePrecision: number | null;
    readonly precision: number | null;
    readonly recall: number | null;
    readonly f1: number | null;
    readonly threshold: number;
  }[];
  /** The cells of the confusion matrix that hold images. A multi-label model has none. */
  readonly confusion: readonly { readonly truth: string; readonly predicted: string; readonly count: number }[];
}
