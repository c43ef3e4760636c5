// A call of one of the kernels in native/.

/** In the order of the table in native/kernels.h. */
export const KERNELS = [
  'map',
  'update',
  'joinRows',
  'sum',
  'max',
  'moments',
  'gradientSums',
  'conv',
  'convInputGradient',
  'convFilterGradient',
  'maxPool',
  'maxPoolGradient',
  'averagePool',
  'averagePoolGradient',
  'matmul',
  'layerNorm',
  'layerNormGradient',
  'attention',
  'attentionGradient',
] as const;

export interface KernelCall<Tensor> {
  readonly kernel: (typeof KERNELS)[number];
  readonly inputs: readonly Tensor[];
  /** In the order that the kernel reads them. It checks none. */
  readonly numbers: readonly number[];
  readonly constants?: readonly number[];
  /** The inputs that the last output may overwrite, if nothing else reads them. */
  readonly spent?: readonly number[];
  /** Whether its products may round their factors to bfloat16, and multiply them in pairs. */
  readonly pairsFactors?: boolean;
}
