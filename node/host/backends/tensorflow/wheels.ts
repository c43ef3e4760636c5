// The pinned builds. TensorFlow's own wheels hold its C library, which needs no Python to run.

export const TENSORFLOW_VERSION = '2.22.0';

/** The last with kernels for Pascal and Volta, and the oldest that this TensorFlow takes. */
export const OLDER_CUDNN_VERSION = '9.10.2.21';

/** The C library is the same in the wheels for every Python, so one is pinned. */
export const WHEEL_PYTHON = '3.12';

export type Wheel = readonly [requirement: string, megabytes: number, sha256: string];

export interface Build {
  /** pip's names for the platforms of the wheels. */
  readonly platforms: readonly string[];
  readonly wheels: readonly Wheel[];
  /** For the cards that the cuDNN among `wheels` has dropped. Both are installed, since a cluster's hosts share a cache. */
  readonly olderCudnn?: Wheel;
}

const X64 = ['manylinux_2_27_x86_64', 'manylinux_2_25_x86_64', 'manylinux2014_x86_64'];

/** By Node's name for the processor. */
export const BUILDS: Record<'cpu' | 'cuda', Partial<Record<string, Build>>> = {
  cpu: {
    x64: {
      platforms: X64,
      wheels: [
        [
          `tensorflow-cpu==${TENSORFLOW_VERSION}`,
          294,
          '364fb2fb3b2273f9489685ecc43372068f388339fbbe15a6637f78e60b253334',
        ],
      ],
    },
    arm64: {
      platforms: ['manylinux_2_27_aarch64'],
      wheels: [
        [`tensorflow==${TENSORFLOW_VERSION}`, 304, '9a86a175f3dc1cff8f550a861fe40fae4eb2c161cc300e7afb236433bc838e48'],
      ],
    },
  },
  cuda: {
    x64: {
      platforms: X64,
      // TensorFlow's "and-cuda" extra, without NVSHMEM, which only XLA's collectives use.
      wheels: [
        [`tensorflow==${TENSORFLOW_VERSION}`, 635, 'f27fe0cc44131c88943ab59a1b3f9339c0be7c9b83b8540b547387c8900c7dae'],
        ['nvidia-cublas-cu12==12.9.3.13', 581, 'd7d51055f161b317c7105ddaae90e71eda059026074ffef93cf7cde2886bfe72'],
        ['nvidia-cuda-cupti-cu12==12.9.79', 11, '096bcf334f13e1984ba36685ad4c1d6347db214de03dbb6eebb237b41d9d934f'],
        ['nvidia-cuda-nvcc-cu12==12.9.86', 41, '5d6a0d32fdc7ea39917c20065614ae93add6f577d840233237ff08e9a38f58f0'],
        ['nvidia-cuda-nvrtc-cu12==12.9.86', 90, '210cf05005a447e29214e9ce50851e83fc5f4358df8b453155d5e1918094dcb4'],
        ['nvidia-cuda-runtime-cu12==12.9.79', 3, '25bba2dfb01d48a9b59ca474a1ac43c6ebf7011f1b0b8cc44f54eb6ac48a96c3'],
        ['nvidia-cudnn-cu12==9.29.0.40', 722, 'd9b9184290e7f9997bcd7ccaef4e992f7f736e0717755bbd6002afac611e97aa'],
        ['nvidia-cufft-cu12==11.4.1.4', 201, 'c67884f2a7d276b4b80eb56a79322a95df592ae5e765cf1243693365ccab4e28'],
        ['nvidia-curand-cu12==10.3.10.19', 68, '49b274db4780d421bd2ccd362e1415c13887c53c214f0d4b761752b8f9f6aa1e'],
        ['nvidia-cusolver-cu12==11.7.5.82', 338, '15da72d1340d29b5b3cf3fd100e3cd53421dde36002eda6ed93811af63c40d88'],
        ['nvidia-cusparse-cu12==12.5.10.65', 366, '73060ce019ac064a057267c585bf1fd5a353734151f87472ff02b2c5c9984e78'],
        ['nvidia-nccl-cu12==2.32.7', 337, 'bd5afed3ab97da24cfa7986abf061f84cb651f507d6b46ab12a0518f45cf5a4b'],
        ['nvidia-nvjitlink-cu12==12.9.86', 40, 'e3f1171dbdc83c5932a45f0f4c99180a70de9bd2718c1ab77d14104f6d7147f9'],
      ],
      olderCudnn: [
        `nvidia-cudnn-cu12==${OLDER_CUDNN_VERSION}`,
        707,
        '949452be657fa16687d0930933f032835951ef0892b37d2d53824d1a84dc97a8',
      ],
    },
  },
};
