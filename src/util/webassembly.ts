// WebAssembly's interface, which neither Node's types nor the language's have.

export interface WasmMemory {
  readonly buffer: ArrayBuffer;
  /** Gives the pages that it had. */
  grow(pages: number): number;
}

interface Api {
  readonly Module: new (code: Uint8Array) => object;
  readonly Instance: new (module: object) => { readonly exports: unknown };
  readonly Memory: new (limits: { initial: number; maximum: number; shared: boolean }) => WasmMemory;
  validate(code: Uint8Array): boolean;
  compile(code: Uint8Array): Promise<object>;
  instantiate(module: object, imports: object): Promise<{ readonly exports: unknown }>;
}

export const wasm: Api = (globalThis as unknown as { WebAssembly: Api }).WebAssembly;

export const PAGE_BYTES = 2 ** 16;
