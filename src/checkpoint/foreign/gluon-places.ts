// Where each of Tandem's layers lies in Gluon's zoo.

/** `path` counts every child of a sequence, activations and pools too. `scope` is what numbers the layer by its kind. */
interface Place {
  readonly path: string;
  readonly scope?: string;
}

/** From the names of a network's layers, to the place of any that has tensors. */
type Family = (names: readonly string[]) => (name: string) => Place;

/** In a sequence of convolution, batch norm and activation, over and over: the place of the `index`th with tensors. */
function amongTriples(index: number): number {
  return index + Math.floor(index / 2);
}

/** What `pattern` finds in the names, once each and in order. */
function parts(names: readonly string[], pattern: RegExp): string[] {
  return [...new Set(names.flatMap((name) => name.match(pattern)?.[0] ?? []))];
}

const resnet: Family = (names) => {
  const stem = parts(names, /^(bn0|conv1|bn1|maxpool)$/);
  // A ReLU comes before the pool.
  const stemLength = stem.length + Number(stem.includes('maxpool'));
  const isV2 = stem.includes('bn0');
  return (name) => {
    if (name === 'fc') return { path: 'output' };
    if (name === 'norm') return { path: `features.${stemLength + parts(names, /^layer\d/).length}` };
    const [, stage, block, member] = name.match(/^layer(\d)\.(\d+)\.(.+)/) ?? [];
    if (!member) return { path: `features.${stem.indexOf(name)}` };
    const inBody = ['conv1', 'bn1', 'conv2', 'bn2', 'conv3', 'bn3'].indexOf(member);
    const child = isV2 || inBody < 0 ? member : `body.${amongTriples(inBody)}`;
    return { path: `features.${stemLength + Number(stage) - 1}.${block}.${child}`, scope: `stage${stage}_` };
  };
};

const vgg: Family = (names) => {
  const lastPool = Number(parts(names, /(?<=^features\.)\d+/).at(-1));
  const paths: Record<string, string> = {
    'pre_logits.fc1': `features.${lastPool + 1}`,
    'pre_logits.fc2': `features.${lastPool + 3}`,
    'head.fc': 'output',
  };
  return (name) => ({ path: paths[name] ?? name });
};

const ALEXNET: Record<string, number> = { conv1: 0, conv2: 2, conv3: 4, conv4: 5, conv5: 6, fc6: 9, fc7: 11 };

const alexnet: Family = () => (name) => ({ path: name in ALEXNET ? `features.${ALEXNET[name]}` : 'output' });

const DENSE_CHILDREN: Record<string, number> = { norm1: 0, conv1: 2, norm2: 3, conv2: 5, norm: 0, conv: 2 };

const densenet: Family = (names) => {
  const children = parts(names, /(?<=^features\.)\w+/).toSpliced(2, 0, 'relu0');
  return (name) => {
    if (name === 'classifier') return { path: 'output' };
    const [, child, ...inner] = name.split('.');
    const path = `features.${children.indexOf(child!)}`;
    const member = DENSE_CHILDREN[inner.at(-1) ?? ''];
    const [, stage, layer] = name.match(/denseblock(\d)\.denselayer(\d+)/) ?? [];
    if (stage) return { path: `${path}.${Number(layer) - 1}.1.${member}`, scope: `stage${stage}_` };
    return { path: member === undefined ? path : `${path}.${member}` };
  };
};

const FIRE: Record<string, string> = { squeeze: '0.0', expand1x1: '1.0.0', expand3x3: '1.1.0' };

const squeezenet: Family = () => (name) => ({
  path: name === 'classifier.1' ? 'output.0' : name.replace(/\w+$/, (member) => FIRE[member] ?? member),
});

const INCEPTION_SCOPES = ['A1', 'A2', 'A3', 'B', 'C1', 'C2', 'C3', 'C4', 'D', 'E1', 'E2'];

const inception: Family = (names) => {
  const [children, blocks] = [parts(names, /^\w+/), parts(names, /^Mixed\w+/)];
  return (name) => {
    if (name === 'fc') return { path: 'output' };
    const [, child, branch, step = '1', fork] = name.match(/^(\w+)(?:\.(branch_pool|branch[^_.]+)(?:_(\d)([ab])?)?)?/)!;
    const [start, end] = [`features.${children.indexOf(child!)}`, Number(name.endsWith('.bn'))];
    if (!branch) return { path: `${start}.${end}` };
    const branches = parts(names, new RegExp(`(?<=^${child}\\.)branch(_pool|[^_.]+)`));
    const unit = branch === 'branch_pool' ? 1 : Number(step) - 1;
    // A branch that forks is a sequence of two: its trunk, and the pair.
    const forks = names.some((other) => other.startsWith(`${child}.${branch}_`) && other.endsWith('a.conv'));
    const inner = fork ? `1.${'ab'.indexOf(fork)}.0` : forks ? `0.${unit}` : unit;
    const scope = `${INCEPTION_SCOPES[blocks.indexOf(child!)]}_`;
    return { path: `${start}.${branches.indexOf(branch)}.${inner}.${end}`, scope };
  };
};

const mobilenet: Family = (names) => (name) => ({
  path: name === 'classifier' ? 'output' : `features.${amongTriples(names.indexOf(name))}`,
});

const mobilenetV2: Family = (names) => {
  const blocks = parts(names, /^blocks\.\d+\.\d+\./);
  const outside = { conv_stem: 0, bn1: 1, conv_head: blocks.length + 3, bn2: blocks.length + 4 };
  return (name) => {
    if (name === 'classifier') return { path: 'output.0', scope: 'output_' };
    const block = blocks.findIndex((start) => name.startsWith(start));
    if (block < 0) return { path: `features.${outside[name as keyof typeof outside]}`, scope: 'features_' };
    const member = names.filter((other) => other.startsWith(blocks[block]!)).indexOf(name);
    return { path: `features.${block + 3}.out.${amongTriples(member)}`, scope: `features_linearbottleneck${block}_` };
  };
};

const FAMILIES = { resnet, vgg, alexnet, densenet, squeezenet, inception, mobilenetv2: mobilenetV2, mobilenet };

export function gluonFamily(model: string): Family {
  return Object.entries(FAMILIES).find(([start]) => model.startsWith(start))![1];
}
