// The scripts that `tandem compat` stands in for. Each one's code is loaded when it runs, so that help is quick.

import type { Script } from './script.ts';

export const SCRIPTS: Record<string, { readonly summary: string; load(): Promise<{ script: Script }> }> = {
  gluon: { summary: "MXNet Gluon's ImageNet script", load: () => import('./gluon.ts') },
  chainermn: { summary: "ChainerMN's ImageNet script", load: () => import('./chainermn.ts') },
  paddle: { summary: "PaddlePaddle's SE-ResNeXt and MobileNet script", load: () => import('./paddle.ts') },
  food101: { summary: 'the Chainer Food-101 script', load: () => import('./food101.ts') },
};
