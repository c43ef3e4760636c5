import { createRequire } from 'node:module';
import { dirname } from 'node:path';

export const require: NodeJS.Require = createRequire(import.meta.url);

const manifestPath: string = require.resolve('tandem-train/package.json');

export const PACKAGE_ROOT: string = dirname(manifestPath);
export const PACKAGE: { version: string; peerDependencies: Record<string, string> } = require(manifestPath);
