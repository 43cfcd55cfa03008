import { setTimeout } from 'node:timers/promises';
import { ignore } from '../../base/cleanup.js';
import {
  type BackendTexture,
  type HandleKind,
  type TextureFormat,
  type Textures,
  type Tiling,
  textureBytes,
} from '../../base/texture.js';
import type { AccessHistory } from '../hazards/access-history.js';
import { enqueueBarrier } from '../queue/callback.js';
import type { Job } from '../queue/job.js';
import type { Runtime } from '../runtime.js';
import { Allocation, Region } from './allocation.js';
import type { Block } from './block-cache.js';

const RECHECK_MS = 1;

/** A texture's memory. It waits for a block of the pool as a buffer does, and the backend's texture then replaces that. */
export class TextureAllocation extends Allocation {
  /** What the pool counts. Commands reach only the `texels`. */
  declare byteLength: number;
  readonly format: TextureFormat;
  /** Set before any command on it is submitted. */
  texture: BackendTexture | undefined;
  readonly #runtime: Runtime;
  readonly #textures: Textures;
  readonly #made: Promise<void>;
  #startMaking: (making: Promise<void>) => void = ignore;
  #block: Block<AccessHistory> | undefined;

  constructor(runtime: Runtime, textures: Textures, format: TextureFormat) {
    super();
    this.byteLength = textures.footprintOf(format);
    this.format = format;
    this.#runtime = runtime;
    this.#textures = textures;
    this.#made = new Promise((resolve) => {
      this.#startMaking = resolve;
    });
    this.#made.catch(ignore);
  }

  get texels(): Region {
    return new Region(this, 0, textureBytes(this.format));
  }

  override get tiled(): Tiling | undefined {
    return this.texture?.tiled;
  }

  grant(block: Block<AccessHistory>): void {
    const runtime = this.#runtime;
    if (this.isDisposed) {
      runtime.pool.giveBack([block]);
      return;
    }
    this.#block = block;
    runtime.children.add(this);
    this.hold();
    this.#startMaking(runtime.background(this.#make(block).finally(() => this.letGo())));
  }

  /** Holds the job's later commands back until the texture exists. */
  awaitMemory(job: Job): void {
    this.#made.then(enqueueBarrier(job), (error) => job.fail(error));
  }

  protected override free(): void {
    const { texture } = this;
    const runtime = this.#runtime;
    runtime.children.delete(this);
    if (this.#block) runtime.pool.giveBack([this.#block]);
    if (texture) runtime.freeLater(() => texture.destroy(), this.history);
  }

  async #make(block: Block<AccessHistory>): Promise<void> {
    const runtime = this.#runtime;
    const { pool, scheduler } = runtime;
    const { fence } = block;
    // A free may be waiting for this very texture, so it is given time only while the device makes progress.
    const whenIdle = async () => {
      for (let isBusy = true; isBusy && !scheduler.lost; await setTimeout(RECHECK_MS)) {
        const isQuiet = scheduler.isQuiet();
        isBusy = fence?.isPassed() === false || (runtime.hasFreesPending && !isQuiet);
      }
    };
    this.texture = await pool.replace(block, whenIdle, () => this.#textures.create(this.format));
    this.memory = this.texture.memory;
  }
}

/** All of a texture, as a kernel's argument: what a backend takes for its address is the handle. */
export class HandleRegion extends Region {
  declare readonly allocation: TextureAllocation;
  readonly #kind: HandleKind;

  constructor(allocation: TextureAllocation, kind: HandleKind) {
    super(allocation, 0, textureBytes(allocation.format));
    this.#kind = kind;
  }

  override get memory(): number {
    return this.allocation.texture?.handles[this.#kind] ?? 0;
  }

  override get allocationBytes(): undefined {
    return undefined;
  }
}
