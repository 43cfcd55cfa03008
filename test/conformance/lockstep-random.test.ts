// Random branches, loops and calls around `__activemask()` and volatile memory, against a warp that runs every
// statement for all of its active lanes at once.

import fc from 'fast-check';
import { expect, it } from 'vitest';
import { describeSource } from '../support/compilers.js';
import { backend } from '../support/target.js';

const KERNELS = 6 * Number(process.env.GPU_OFFLOAD_TEST_SEEDS ?? 2);
const LANES = Array.from({ length: 32 }, (_, lane) => lane);

const { statements } = fc.letrec((tie) => ({
  statements: fc.array(tie('statement'), { minLength: 1, maxLength: 3 }),
  statement: fc.oneof(
    { maxDepth: 4, depthSize: 'large' },
    fc.record({ kind: fc.constantFrom('mask', 'pass'), k: fc.nat(31) }),
    fc.record({ kind: fc.constant('if'), k: fc.nat(31), body: tie('statements'), other: tie('statements') }),
    fc.record({
      kind: fc.constantFrom('for', 'while', 'do', 'call'),
      k: fc.nat(31),
      body: tie('statements'),
    }),
  ),
}));
const programs = fc.sample(statements, { seed: 18, numRuns: KERNELS });

/** Two bits that differ by lane and by turn. */
const draw = (lane, turn, k) => (Math.imul(lane + 7 * turn + 1, 2654435761 + 2 * k) >>> 13) & 3;
const mix = (hash, value) => (Math.imul(hash, 31) + value) >>> 0;

function simulate(program) {
  const [hashes, cells] = [LANES.map(() => 0), [...LANES]];
  const runAll = (list, lanes, turn) => {
    for (const { kind, k, body, other } of lanes.length > 0 ? list : []) {
      const those = (holds) => lanes.filter((lane) => holds(draw(lane, turn, k)));
      if (kind === 'mask') {
        const mask = lanes.reduce((all, lane) => all + 2 ** lane, 0);
        for (const lane of lanes) hashes[lane] = mix(hashes[lane], mask);
      } else if (kind === 'pass') {
        const before = [...cells];
        for (const lane of lanes) cells[lane] = mix(before[(lane + k) % 32], 1);
      } else if (kind === 'if') {
        // The order of a branch's arms is the GPU's own choice, so only one of them uses memory.
        runAll(
          body,
          those((bits) => bits < 2),
          turn,
        );
        runAll(
          withoutMemory(other),
          those((bits) => bits >= 2),
          turn,
        );
      } else if (kind === 'call') runAll(body, lanes, turn);
      else
        for (let i = 0; i < 3; i++)
          runAll(
            body,
            those((bits) => i < bits || (kind === 'do' && i === 0)),
            turn + i,
          );
    }
  };
  runAll(program, LANES, 0);
  return LANES.flatMap((lane) => [hashes[lane], cells[lane]]);
}

const withoutMemory = (list) =>
  list?.map((each) => ({
    ...each,
    kind: each.kind === 'pass' ? 'mask' : each.kind,
    body: withoutMemory(each.body),
    other: withoutMemory(each.other),
  }));

const functions = [];

function print(list, turn, depth) {
  const i = `i${depth}`;
  const texts = list.map(({ kind, k, body, other }) => {
    const bits = `draw(${turn}, ${k})`;
    if (kind === 'mask') return 'note(hash);';
    if (kind === 'pass') return `cells[threadIdx.x] = 31 * cells[(threadIdx.x + ${k}) % 32] + 1;`;
    if (kind === 'if')
      return `if (${bits} < 2) { ${print(body, turn, depth)} } else { ${print(withoutMemory(other), turn, depth)} }`;
    if (kind === 'call') {
      const text = print(body, 'turn', 0);
      functions.push(
        `__device__ void f${functions.length}(unsigned& hash, volatile unsigned* cells, int turn) { ${text} }`,
      );
      return `f${functions.length - 1}(hash, cells, ${turn});`;
    }
    const inner = print(body, `${turn} + ${i}`, depth + 1);
    if (kind === 'for') return `for (int ${i} = 0; ${i} < ${bits}; ${i}++) { ${inner} }`;
    if (kind === 'while')
      return `{ int ${i} = 0; while (true) { if (${i} >= ${bits}) break; ${inner} ${i}++; } }`;
    return `{ int ${i} = 0; do { ${inner} } while (++${i} < ${bits}); }`;
  });
  return texts.join('\n');
}

const kernels = programs.map(
  (program, index) => `__global__ void k${index}(unsigned* y) {
    __shared__ volatile unsigned cells[32];
    unsigned hash = 0;
    cells[threadIdx.x] = threadIdx.x;
    ${print(program, '0', 0)}
    y[2 * threadIdx.x] = hash;
    y[2 * threadIdx.x + 1] = cells[threadIdx.x];
  }`,
);
const SOURCE = `
  __device__ int draw(int turn, unsigned k) { return (threadIdx.x + 7 * turn + 1) * (2654435761u + 2 * k) >> 13 & 3; }
  __device__ void note(unsigned& hash) { hash = 31 * hash + __activemask(); }
  ${functions.join('\n')}
  ${kernels.join('\n')}`;

describeSource('a random warp', SOURCE, (run) => {
  // NVIDIA's compiler groups lanes otherwise in about one such kernel of thirty.
  it.skipIf(backend === 'cuda').each(programs.map((_, index) => index))(
    'keeps in step in kernel %i',
    async (index) => {
      expect(await run(`k${index}`, { grid: 1, block: 32 }, new Uint32Array(64))).toEqual(
        simulate(programs[index]),
      );
    },
  );
});
