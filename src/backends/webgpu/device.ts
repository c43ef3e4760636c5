// The WebGPU device. WebGPU reports failures on the side and carries on with zeros; here they become errors.

import { UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';

/** Asked for at the adapter's own values. WebGPU's defaults are far lower. */
const LIMIT_NAMES = [
  'maxBufferSize',
  'maxStorageBufferBindingSize',
  'maxStorageBuffersPerShaderStage',
  'maxComputeWorkgroupStorageSize',
  'maxComputeWorkgroupsPerDimension',
  'maxComputeInvocationsPerWorkgroup',
  'maxComputeWorkgroupSizeX',
  'maxComputeWorkgroupSizeY',
] as const;

/** Taken where the adapter has them. */
const FEATURES: readonly GPUFeatureName[] = ['shader-f16', 'timestamp-query', 'subgroups'];

/** Shaders index with 32 bits. Some drivers report a limit that JavaScript cannot hand back exactly. */
const MOST_ASKED = 2 ** 32 - 4;

export type Limits = Readonly<Record<(typeof LIMIT_NAMES)[number], number>>;

export class DeviceError extends UserError {}

export class DeviceLostError extends DeviceError {}

const ERROR_FILTERS = ['validation', 'internal', 'out-of-memory'] as const;

export class Gpu {
  /** In words. It tells adapters and drivers apart as far as the platform allows. */
  readonly name: string;
  /** Whether the CPU stands in for a GPU. */
  readonly isSoftware: boolean;
  readonly hasF16: boolean;
  /** The most bytes that one tensor may have. */
  readonly tensorLimit: number;
  private loss: GPUDeviceLostInfo | undefined;

  constructor(
    readonly device: GPUDevice,
    readonly info: GPUAdapterInfo,
    readonly limits: Limits,
    /** The fewest threads in a subgroup, where kernels can use those. */
    readonly subgroupSize: number = 1,
  ) {
    const parts = [info.vendor, info.architecture, info.description || info.device];
    this.name = parts.filter(Boolean).join(' ') || 'an unnamed adapter';
    this.isSoftware = info.isFallbackAdapter || /swiftshader|llvmpipe|software|basic render/i.test(this.name);
    this.hasF16 = device.features.has('shader-f16');
    this.tensorLimit = Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize);
    void device.lost.then((loss) => {
      this.loss = loss;
    });
  }

  /** Gives the result of `work`, unless the device refused a call that `work` made before its first await. */
  async checked<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    for (const filter of ERROR_FILTERS.toReversed()) this.device.pushErrorScope(filter);
    const started = (async (): Promise<Result> => work())();
    const scopes = Promise.all(ERROR_FILTERS.map(() => this.device.popErrorScope()));
    const [outcome, errors] = await Promise.allSettled([started, scopes]);
    // A read can fail a moment before the loss that caused it is announced.
    if (outcome.status === 'rejected') await this.device.queue.onSubmittedWorkDone().catch(() => {});

    if (this.loss) {
      const reason = this.loss.message.split('\n')[0]?.replace(/\.$/, '') || this.loss.reason;
      throw new DeviceLostError(
        'device',
        say`The GPU was lost (${reason}). If it happens again, use a smaller ${option('batchSize')}.`,
      );
    }
    if (errors.status === 'rejected') throw errors.reason;
    const [invalid, internal, noMemory] = errors.value;
    if (noMemory)
      throw new DeviceError(
        'out-of-memory',
        say`The GPU ran out of memory. Use a smaller ${option('batchSize')} or ${option('size')}.`,
      );
    const refusal = invalid ?? internal;
    if (refusal) throw this.refusal(refusal.message);
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  refusal(message: string): DeviceError {
    return new DeviceError(
      'device',
      say`${this.name} refused Tandem's work. Update its driver, or use another ${option('backend')}. It said: ${message.trim()}`,
    );
  }
}

/** Null where there is no adapter. `lowered` holds the device to less than the adapter offers. */
export async function requestGpu(gpu: GPU, lowered: Partial<Limits> = {}): Promise<Gpu | null> {
  const adapter = await gpu.requestAdapter({ powerPreference: 'high-performance' });
  if (!adapter) return null;
  const entries = LIMIT_NAMES.map((name) => [name, Math.min(adapter.limits[name], lowered[name] ?? MOST_ASKED)]);
  const limits = Object.fromEntries(entries) as Limits;
  const requiredFeatures = FEATURES.filter((name) => adapter.features.has(name));
  // Only `subgroup_id` says which of a workgroup's threads share a subgroup.
  const hasSubgroups = adapter.features.has('subgroups') && gpu.wgslLanguageFeatures.has('subgroup_id');
  const device = await adapter.requestDevice({ requiredFeatures, requiredLimits: limits });
  return new Gpu(device, adapter.info, limits, hasSubgroups ? adapter.info.subgroupMinSize : 1);
}
