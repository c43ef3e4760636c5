// All that an origin keeps in IndexedDB and its private file system, as JSON. Both functions run in a page.

export async function readStorage() {
  const result = (request) =>
    new Promise((resolve, reject) =>
      Object.assign(request, { onsuccess: () => resolve(request.result), onerror: reject }),
    );
  const all = (items, each) => Promise.all(Array.from(items, each));
  const base64Of = async (blob) => new Uint8Array(await blob.arrayBuffer()).toBase64();
  async function encode(value) {
    if (value instanceof Blob) return { $blob: await base64Of(value), type: value.type, name: value.name };
    if (value instanceof Float64Array) return { $float64: [...value] };
    if (value === undefined) return { $undefined: true };
    if (Array.isArray(value)) return all(value, encode);
    if (value === null || typeof value !== 'object') return value;
    if (value.constructor !== Object) throw new Error(`A ${value.constructor.name} is stored, which JSON cannot hold.`);
    return Object.fromEntries(await all(Object.entries(value), encode));
  }
  async function readStore(database, name) {
    const store = database.transaction(name).objectStore(name);
    const indexes = Array.from(store.indexNames, (index) => [index, store.index(index).keyPath]);
    const [keys, values] = await all([store.getAllKeys(), store.getAll()], result);
    return { name, keyPath: store.keyPath, indexes, records: await all(keys, (key, at) => encode([key, values[at]])) };
  }
  const databases = await all(await indexedDB.databases(), async ({ name, version }) => {
    const database = await result(indexedDB.open(name));
    const stores = await all(database.objectStoreNames, (store) => readStore(database, store));
    database.close();
    return { name, version, stores };
  });
  const files = [];
  for await (const folder of (await navigator.storage.getDirectory()).values()) {
    for await (const file of folder.values())
      files.push([folder.name, file.name, await base64Of(await file.getFile())]);
  }
  return JSON.stringify({ databases, files });
}

export async function writeStorage(json) {
  const bytesOf = (base64) => Uint8Array.fromBase64(base64);
  function decode(value) {
    if (Array.isArray(value)) return value.map(decode);
    if (value === null || typeof value !== 'object') return value;
    const { $blob, $float64, $undefined, type, name } = value;
    if ($blob) return name ? new File([bytesOf($blob)], name, { type }) : new Blob([bytesOf($blob)], { type });
    if ($float64) return Float64Array.from($float64);
    return $undefined ? undefined : Object.fromEntries(decode(Object.entries(value)));
  }
  const { databases, files } = JSON.parse(json);
  for (const { name, version, stores } of databases) {
    const request = indexedDB.open(name, version);
    request.onupgradeneeded = () => {
      for (const { name: storeName, keyPath, indexes, records } of stores) {
        const store = request.result.createObjectStore(storeName, { keyPath });
        for (const index of indexes) store.createIndex(...index);
        for (const [key, value] of decode(records)) store.put(value, keyPath ? undefined : key);
      }
    };
    await new Promise((onsuccess, onerror) => Object.assign(request, { onsuccess, onerror }));
    request.result.close();
  }
  for (const [folder, name, content] of files) {
    const parent = await (await navigator.storage.getDirectory()).getDirectoryHandle(folder, { create: true });
    const file = await (await parent.getFileHandle(name, { create: true })).createWritable();
    await file.write(bytesOf(content));
    await file.close();
  }
}
