// Which folder may import which. docs/contributing/architecture.md draws it.

/** From the bottom up. A folder imports only those before it, so no two can import each other. */
const LAYERS = {
  src: [
    ...['util', 'graph', 'augment', 'backends', 'models', 'data', 'settings', 'checkpoint'],
    ...['train', 'inference', 'export', 'report', 'session', 'compat', 'library'],
  ],
  node: ['host', 'pack', 'serve', 'library', 'cli'],
  web: ['host', 'library', 'page'],
};

const layerRules = Object.entries(LAYERS).flatMap(([root, folders]) => [
  ...folders.map((folder, index) => ({
    name: `${root}/${folder} imports only the layers below it`,
    from: { path: `^${root}/${folder}/` },
    to: {
      path: '^(src|node|web|bench|test)/',
      pathNot: [`^${root}/(${folders.slice(0, index + 1).join('|')})/`, ...(root === 'src' ? [] : ['^src/'])],
    },
  })),
  {
    name: `every file of ${root} is in a layer`,
    from: { path: `^${root}/`, pathNot: `^${root}/(${folders.join('|')})/` },
    to: {},
  },
]);

module.exports = {
  forbidden: [
    ...layerRules,
    { name: 'no cycle between folders', scope: 'folder', from: {}, to: { circular: true } },
    { name: 'only views import views', from: { path: '[.]ts$' }, to: { path: '[.]tsx$' } },
    { name: 'every import resolves', from: {}, to: { path: '^[.]', couldNotResolve: true } },
  ].map((rule) => ({ ...rule, severity: 'error' })),
  // TypeScript 7 has no interface for other tools. swc reads all but the views, which are the top layer.
  options: {
    parser: 'swc',
    extraExtensionsToScan: ['.tsx'],
    doNotFollow: 'node_modules',
    exclude: 'node_modules|simd[.]generated',
  },
};
