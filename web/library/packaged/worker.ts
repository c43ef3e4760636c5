import { answerer, packagedClassifier } from '../../../src/library/packaged.ts';
import { UserError } from '../../../src/util/errors.ts';
import { openWasm } from '../../host/wasm.ts';
import { PICTURES } from '../pictures.ts';

async function download(address: string): Promise<Uint8Array> {
  const response = await fetch(address);
  // A development server answers any unknown address with its page.
  if (response.ok && !response.headers.get('content-type')?.includes('html'))
    return new Uint8Array(await response.arrayBuffer());
  throw new UserError(
    'not-found',
    `The weights are not at ${address}. Serve model.safetensors, and give its address to load({ weights }).`,
  );
}

const answer = answerer(PICTURES, (weights: string) =>
  Promise.all([openWasm(), download(weights).then(packagedClassifier)]),
);

addEventListener('message', async ({ data }) => postMessage(await answer(data)));
