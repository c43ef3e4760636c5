// An audit's findings. The libraries give this type, so it must keep working in every later release.

/** Each list has its worst first. */
export interface Audit {
  /** A model that was fitted without the image takes it for another class. `score` is 1 less its probability of `label`. */
  readonly labels: readonly {
    readonly file: string;
    readonly label: string;
    readonly suggested: string;
    readonly score: number;
  }[];
  /** Each is one image resized, recompressed or mirrored. */
  readonly duplicates: readonly (readonly string[])[];
  /** `score` is 1 for a blank image, and else the cosine distance from its class's mean. */
  readonly outliers: readonly { readonly file: string; readonly score: number }[];
}
