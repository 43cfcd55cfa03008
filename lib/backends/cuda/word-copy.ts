import type { LaunchStep } from '../../base/backend.js';
import { BLOCK, GRID, LaunchPacket } from '../../base/launch-packet.js';
import { writeInt64 } from '../../base/scalar.js';
import type { Context } from './context.js';
import type { CudaKernel, CudaStream } from './kernel.js';
import { type CudaProgram, loadImages } from './program.js';

const PTX = `.version 6.3
.target sm_50
.address_size 64
.visible .entry offload_copy_words(.param .u64 target, .param .u64 source, .param .u32 count)
{
  .reg .pred %past, %copies;
  .reg .b32 %r<6>;
  .reg .b64 %a<3>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %ntid.x;
  mov.u32 %r2, %tid.x;
  mad.lo.u32 %r3, %r0, %r1, %r2;
  ld.param.u32 %r4, [count];
  setp.ge.u32 %past, %r3, %r4;
  @%past ret;
  mul.wide.u32 %a2, %r3, 4;
  ld.param.u64 %a0, [target];
  ld.param.u64 %a1, [source];
  setp.ne.u64 %copies, %a1, 0;
  add.u64 %a0, %a0, %a2;
  add.u64 %a1, %a1, %a2;
  mov.u32 %r5, 0;
  @%copies ld.u32 %r5, [%a1];
  st.u32 [%a0], %r5;
  ret;
}
`;

const WORD = 4;
const THREADS = 256;
const MOST_BYTES = 4 * 2 ** 20;
/** A larger copy would keep multiprocessors from other streams' kernels for longer than it saves. */
const MOST_BYTES_AMONG_OTHERS = 256 * 1024;

/** The source that stands for zeros. */
export const ZEROS = 0;

/**
 * A kernel that makes a copy, to or from pinned memory. Beside another kernel, it ends about
 * 5 microseconds sooner than a copy, which has to wait for the hand-over to the copy engine.
 */
export class WordCopy {
  readonly program: CudaProgram;
  readonly #kernel: CudaKernel;
  readonly #step: LaunchStep;

  private constructor(program: CudaProgram) {
    this.program = program;
    this.#kernel = program.kernels[0] as CudaKernel;
    this.#step = this.newStep();
  }

  static async load(context: Context): Promise<WordCopy> {
    return new WordCopy(
      await loadImages(context, [{ bytes: Buffer.from(PTX), label: 'the built-in copy kernel' }]),
    );
  }

  newStep(): LaunchStep {
    const packet = new LaunchPacket(this.#kernel.layout);
    packet.header.set([1, 1, 1], GRID);
    packet.header.set([THREADS, 1, 1], BLOCK);
    return { kind: 'launch', kernel: this.#kernel, packet };
  }

  /** Makes one of its steps do this copy. False if it does not suit. */
  aim({ packet }: LaunchStep, target: number, source: number, bytes: number): boolean {
    if (bytes > MOST_BYTES || target % WORD !== 0 || source % WORD !== 0 || bytes % WORD !== 0) return false;
    const { header, values } = packet;
    header[GRID] = Math.ceil(bytes / WORD / THREADS);
    writeInt64(values, 0, target);
    writeInt64(values, 8, source);
    values.setUint32(16, bytes / WORD, true);
    packet.revision++;
    return true;
  }

  /** False if the copy does not suit. */
  launch(stream: CudaStream, target: number, source: number, bytes: number): boolean {
    if (bytes > MOST_BYTES_AMONG_OTHERS || !this.aim(this.#step, target, source, bytes)) return false;
    this.#kernel.launch(stream, this.#step.packet, false);
    return true;
  }
}
