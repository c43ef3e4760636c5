// Windows, described: what its file calls refuse, laid over this system's. A test's mocks take their modules from here.

import { fstatSync } from 'node:fs';

const refusal = (syscall, path) =>
  Object.assign(new Error(`EPERM: ${syscall} ${path}`), { code: 'EPERM', syscall, path });

/** Files that another program has open. A 'reader' lets one be moved away, as Node does; a 'viewer' does not. */
export const held = new Map();
const handles = new Map();

export function windowsFiles(real) {
  return {
    ...real,
    symlink: async (_, path) => Promise.reject(refusal('symlink', path)),
    async rename(from, to) {
      if (held.has(to) || held.get(from) === 'viewer') throw refusal('rename', from);
      await real.rename(from, to);
      held.delete(from);
    },
    async open(path, flags) {
      const handle = await real.open(path, flags);
      handles.set(handle.fd, { handle, flags, locks: [] });
      if (/^a/.test(flags)) handle.truncate = async () => Promise.reject(refusal('ftruncate', path));
      return handle;
    },
  };
}

const [ACCESS_DENIED, LOCK_VIOLATION, INVALID_PARAMETER] = [5, 33, 87];
let lastError = 0;

function errorOfLock(descriptor, byte) {
  const file = fstatSync(descriptor);
  const open = [...handles.values()].filter(({ handle }) => handle.fd >= 0);
  const own = open.find(({ handle }) => handle.fd === descriptor);
  if (file.isDirectory()) return INVALID_PARAMETER;
  if (own?.flags === 'a') return ACCESS_DENIED;
  // Even the handle that holds a lock cannot take it again.
  if (open.some(({ locks }) => locks.includes(`${file.ino} ${byte}`))) return LOCK_VIOLATION;
  own?.locks.push(`${file.ino} ${byte}`);
  return 0;
}

const CALLS = {
  uv_get_osfhandle: (descriptor) => descriptor,
  GetLastError: () => lastError,
  LockFileEx(descriptor, ...rest) {
    lastError = errorOfLock(descriptor, rest.at(-1)[2]);
    return Number(lastError === 0);
  },
};

export const windowsKoffi = { load: () => ({ func: (declaration) => CALLS[/(\w+)\(/.exec(declaration)[1]] }) };
