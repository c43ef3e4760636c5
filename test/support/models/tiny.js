// For tests of what surrounds a model. A published one would spend most of their time on building its graph.

export function tinyModel(name, hasNorms) {
  return {
    name,
    size: 32,
    build(input, { conv, batchNorm, relu, globalPool, dropout, linear }, classes) {
      let x = input;
      // Wide enough that a save takes a moment, and that gradients outweigh the ranks' other messages.
      for (const [at, channels] of [16, 64, 192].entries()) {
        x = conv(x, `block${at + 1}.conv`, { channels, kernel: 3, stride: 2, bias: !hasNorms });
        x = relu(hasNorms ? batchNorm(x, `block${at + 1}.norm`) : x);
      }
      return linear(dropout(globalPool(x)), 'fc', classes);
    },
  };
}

export default tinyModel('tiny', true);
