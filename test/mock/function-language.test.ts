// What the front end refuses, which types it picks, and where names from outside come from.

import { describe, expect, it } from 'vitest';
import { lowerKernel } from '../../lib/codegen/typescript/kernel.js';
import { mockMachine } from '../support/mock.js';
import { failureOf } from '../support/values.js';

const SIGNATURE = ['i32', 'const f32*', 'f32*', 'i64*'];

/** The text reaches the parser as it stands here, where the test runner would rewrite a function's. */
const functionOf = (body) => new Function(`return (n, x, y, big, t) => { ${body} }`)();

const lower = (body, options = {}) =>
  lowerKernel(functionOf(body), {
    signature: SIGNATURE,
    block: [64, 1, 1],
    largestBlock: [4096, 4096, 4096],
    checkBounds: true,
    name: 'tested',
    hasShuffles: true,
    ...options,
  });

function refusalOf(body, options = {}) {
  try {
    lower(body, options);
  } catch (error) {
    expect(error.code).toBe('COMPILE_FAILED');
    return error.message;
  }
  throw new Error(`It compiled: ${body}`);
}

const typesIn = (body) => {
  const text = JSON.stringify(lower(body, { checkBounds: false }).ir.body, (_, value) =>
    typeof value === 'bigint' ? 0 : value,
  );
  return ['f64', 'i64'].filter((type) => text.includes(`"variable","type":"${type}"`));
};

describe('what a kernel returns', () => {
  it.each([
    ['return x[t.index] * 2;', 'x[t.index] * 2'],
    ['y[0] = 1; return y[0];', 'y[0]'],
    ['if (t.index >= n) return false; y[0] = 1;', 'false'],
    ['for (let i = 0; i < n; i++) if (i > 3 && x[i] > 0) return i;', 'i'],
    ['let sum = 0; return sum += x[0];', 'sum += x[0]'],
    ['return [x[0], n];', '[x[0], n]'],
    ['return y;', 'y'],
    ['return t.blockSum(x[0]);', 't.blockSum(x[0])'],
    ["const f = () => { const a = t.local('f32', 2); a[n] = 1; return a[0]; }; return f();", 'f()'],
  ])('is refused in %s', (body, quoted) => {
    expect(refusalOf(body)).toContain(
      `it returns \`${quoted}\`, which nothing receives. Store results in an`,
    );
  });

  it("is refused as an arrow function's body", async () => {
    const gpu = await mockMachine().open();
    const failure = await failureOf(gpu.kernel(['f32*'], (x, { index }) => x[index] ** 2));
    expect(failure).toMatchObject({ code: 'COMPILE_FAILED', message: expect.stringContaining('np.map()') });
  });

  it.each([
    'return y[t.index] = 1;',
    'return y[0]++;',
    'return t.atomicAdd(y, 0, 1);',
    'return t.index < n && (y[t.index] = 1);',
    'return n > 0 && t.print(n);',
    'const put = (i) => y[i] = 1; return put(n);',
    'const twice = (v) => { if (v) return 2 * v; return 1; }; y[0] = twice(n);',
    'if (n) return undefined; if (x[0]) return null; y[0] = 1; return void 0;',
    'for (let i = 0; i < n; i++) if (x[i] > 0) return i > 0 && (y[0] = i);',
  ])('is nothing, or what a store leaves, in %s', (body) => {
    expect(() => lower(body)).not.toThrow();
  });
});

describe('code outside the language', () => {
  it.each([
    ['y[0] = scale;', 'scale', 'Pass it as an argument, or list it in uses: () => [scale]'],
    ['if (DEBUG) y[0] = 1;', 'DEBUG', 'from outside'],
    ['total = 1;', 'total = 1', 'Store results in an array'],
    ['y[0] = Math.random();', 'Math.random', 'Math has no random'],
    ['console.log(n);', 'console.log', 'Call print()'],
    ['const a = new Float32Array(4);', 'new Float32Array(4)', "local('f32', length)"],
    ['x.forEach((v) => v);', 'x.forEach', 'in a loop'],
    ['const a = []; a.push(1);', 'a.push', 'in a loop'],
    ['const p = { a: 1 }; p[n] = 3;', 'p[n]', 'keys must be constants'],
    ['const p = { a: 1 }; p.b = 3;', 'p.b', 'Give it all its fields'],
    ['const p = { a: 1 }; y[0] = p.b + 1;', 'p.b + 1', 'the object has no b'],
    ['const p = { a: 1 }, q = { a: 2 }, r = n ? p : q; p.a = 3; y[0] = r.a;', 'p.a', 'Make a new one'],
    ['let p = { a: 1 }; const q = { a: 2 }; for (;;) { q.a++; y[0] = p.a; p = q; }', 'p', 'Do just one'],
    ['const p = { get a() { return 1; } };', '{ get a() { return 1; } }', 'no getter'],
    ['x[0] = 1;', 'x[0]', "Declare that as 'f32*'"],
    ['t.atomicAdd(x, 0, 1);', 't.atomicAdd(x, 0, 1)', 'const pointer'],
    ['t.atomicOr(y, 0, 1);', 't.atomicOr(y, 0, 1)', 'array of integers'],
    ['y[0] = (n ? x : y)[0];', '(n ? x : y)[0]', 'in each branch'],
    ['let a; if (n) a = 1; y[0] = a;', 'a', 'Give it a value on every path'],
    [
      'let a = 1; if (n) a = true; y[0] = a === 1;',
      'a === 1',
      'a boolean on one path and a number on another',
    ],
    ['y[0] = a; const a = 1;', 'a', 'before its declaration'],
    ['const a = 1; a = 2;', 'a = 2', 'Declare it with let'],
    ['const f = (k) => (k ? f(k - 1) : 0); y[0] = f(n);', 'f(k - 1)', 'recurses'],
    ['const f = async () => 1; f();', 'f()', 'cannot be async'],
    ["print(y[0], 'first');", 'print', 'from outside'],
    ['throw 1;', 'throw 1;', 'Store a flag'],
    ['try {} finally {}', 'try {} finally {}', 'Test with if'],
    ['for (const i in x) y[0] = 1;', 'for (const i in x) y[0] = 1;', 'Count with for'],
    ["y[0] = typeof n === 'number';", 'typeof n', 'there is no typeof'],
    ["y[0] = n + '1';", 'y[0]', 'needs a number, but got a string'],
    ["y[0] = n == '1';", "n == '1'", 'got a string'],
    ['y[0] = x[n > 0];', 'x[n > 0]', 'a number for an index'],
    ['y[0] = this.a;', 'this', 'there is no this'],
    ['y[0] = Math.sqrt();', 'Math.sqrt()', 'takes 1 argument'],
    ['big[0] = n;', 'big[0]', 'as from BigInt()'],
    ['big[0] = big[1] + 1;', 'big[1] + 1', 'mixes a bigint and a number'],
    ['big[0] = (big[1] * big[2]) >> 3n;', '(big[1] * big[2]) >> 3n', 'BigInt.asIntN(64'],
    ['if (big[1] + 1n > big[2]) y[0] = 1;', 'big[1] + 1n > big[2]', 'may have passed 64 bits'],
    ["t.shared('f32', n);", "t.shared('f32', n)", 'must be a constant'],
    ["t.shared('float', 1);", "t.shared('float', 1)", "'f32'"],
    ["t.local('f64', 513);", "t.local('f64', 513)", '4096 bytes'],
  ])('%s is refused, with the code and what to write', (body, quote, advice) => {
    const message = refusalOf(body);
    expect(message).toContain(`Cannot compile \`${quote}\` in tested: `);
    expect(message).toContain(advice);
  });

  it.each([
    'if (t.index >= n) return; t.syncThreads();',
    'if (x[t.index] > 0) t.syncThreads();',
    't.lane < 4 && t.warpSum(1);',
    'for (let i = t.index; i < n; i += t.count) t.syncThreads();',
    'for (let i = 0; i < n; i++) { t.syncThreads(); if (x[t.index] > i) break; }',
    'for (let i = 0; i < n; i++) { t.syncThreads(); if (t.lane === i) return; }',
    'for (let i = 0; i < n; i++) { if (t.lane) continue; t.blockSum(1); }',
    'let turns = 1; if (t.lane) turns = 2; while (turns--) t.syncThreads();',
    'let i = 0; while (i < t.lane) i++; if (i) t.syncThreads();',
    'const f = () => { if (t.lane) return 1; return 2; }; if (f() > 1) t.syncThreads();',
    'switch (t.lane) { case 0: break; default: t.syncThreads(); }',
    'if (t.atomicAdd(y, 0, 1) > 0) t.syncThreads();',
    "const own = t.local('i32', 1); own[0] = t.lane; if (own[0]) t.syncThreads();",
    "if (t.index < n) t.shared('f32', 4);",
  ])('%s is refused, since only some threads get there', (body) => {
    expect(refusalOf(body)).toContain("all of a block's threads must reach it");
  });

  it.each([
    'if (t.blockIdx.x >= n) return; t.syncThreads();',
    't.syncThreads(); if (t.index >= n) return; y[t.index] = 1;',
    'for (let i = t.index; i < n; i += t.count) y[i] = 1; t.syncThreads();',
    'for (let i = 0; i < n; i++) { t.syncThreads(); if (t.lane) continue; y[i] = 1; }',
    'const f = () => { if (t.lane) return; y[0] = 1; }; f(); t.syncThreads();',
    'while (t.blockMax(x[t.index]) > x[0]) t.syncThreads();',
  ])('%s is taken, and starts whole blocks', (body) => {
    expect(lower(body).startsWholeBlocks).toBe(true);
  });

  it('says when a function has more parameters than it gets', () => {
    expect(refusalOf('', { signature: ['i32'] })).toContain(
      "5 parameters, but gets 2: one for each of the signature's",
    );
  });

  it('asks for a block where threads work together', () => {
    expect(refusalOf('t.syncThreads();', { block: undefined })).toContain('{ block: 256 }');
  });

  it('refuses what passes a limit', () => {
    const doubling = Array.from(
      { length: 30 },
      (_, at) => `const f${at + 1} = (a) => f${at}(a) + f${at}(a + 1);`,
    );
    expect(refusalOf(`const f0 = (a) => a; ${doubling.join('')} y[0] = f30(x[0]);`)).toContain(
      '250000 steps',
    );
    expect(refusalOf(`y[0] = n${' + n'.repeat(700)};`)).toContain('nested more than 600');
    expect(refusalOf(`${'if (x[0] > n) '.repeat(200)} y[0] = 1;`)).toContain('more than 128 branches');
    expect(refusalOf(`y[0] = x${'.a'.repeat(20_000)};`)).toContain('nested more than 600');
    expect(refusalOf(`let s = 'a' + n; ${'s += s;'.repeat(40)}`)).toContain('250000 steps');
    const nested = Array.from({ length: 7 }, (_, at) => `const a${at + 1} = [${`a${at},`.repeat(20)}];`);
    expect(
      refusalOf(
        `const a0 = n; ${nested.join('')} const b = n ? a7 : [...a7]; b[0][0][0][0][0][0][0] + b[1][1][1];`,
      ),
    ).toContain('8192 fields');
    expect(refusalOf('y[0] = 1;'.repeat(8000))).toContain('may have 65536');
    expect(refusalOf(`y[0] = [${'1,'.repeat(257)}][n];`)).toContain('256 elements');
  });
});

describe('the types that numbers get', () => {
  it.each([
    ['for (let i = t.index; i < n; i += t.count) y[i] = 2 * x[i] + 0.1;', []],
    ['let sum = 0; for (let k = n; k > 0; k--) sum += x[k] / 3; y[0] = sum;', []],
    ['y[Math.floor(t.index / n)] = x[t.index % n];', []],
    ['let h = n; for (let k = 0; k < 9; k++) h = Math.imul(h ^ (h >>> 15), 0x9e3779b1); y[0] = h & 255;', []],
    ['y[t.global.y * n + t.index - 1] = 1;', ['i64']],
    ['const i = t.index * n; if (i < x.length) y[i] = 1;', ['i64']],
    ['y[0] = (n * 1103515245 + 12345) & 0x7fffffff;', ['f64', 'i64']],
    ['let sum = 0; sum += x[0]; sum += t.f64(x[1]); y[0] = sum;', ['f64']],
  ])('%s needs, of the wide types, %j', (body, types) => {
    expect(typesIn(body)).toEqual(types);
  });

  it("bounds a thread's index by the device's largest block, where the kernel has none", () => {
    const body = "t.local('u8', 1024)[t.threadIdx.x] = 1;";
    expect(lower(body, { block: undefined }).faults).toHaveLength(1);
    expect(lower(body, { block: undefined, largestBlock: [1024, 1024, 64] }).faults).toHaveLength(0);
  });

  it('settles hundreds of loops, and thousands of cases, within the limit on work', () => {
    expect(lower('for (let i = 0; i < 16; i++) y[i] += 1;'.repeat(1000)).faults).toHaveLength(1000);
    const cases = Array.from({ length: 1500 }, (_, at) => `case ${2 * at}:`).join('');
    expect(lower(`switch (n) { ${cases} y[0] = 1; }`).faults).toHaveLength(1);
  });

  it('checks no index that its range proves', () => {
    const body =
      "const s = t.shared('f32', 64); for (let k = 32; k > 0; k >>= 1) if (t.threadIdx.x < k) s[t.threadIdx.x] += s[t.threadIdx.x + k];";
    expect(lower(body).faults).toHaveLength(0);
    expect(lower(body.replace('< k', '<= k')).faults).toHaveLength(1);
  });
});

describe('names from outside', () => {
  async function answerOf(fn, uses) {
    const gpu = await mockMachine().open('cuda');
    const out = new Float64Array(1);
    await (await gpu.kernel(['f64*'], fn, { uses })).run({ threads: 1 }, out);
    return out[0];
  }

  const moduleOf = (text) => new Function(text)();

  it("takes numbers, tuples, objects, Math's functions and helpers, and sees a later change to any part", async () => {
    const gpu = await mockMachine().open('cuda');
    const { floor } = Math;
    const config = {
      weights: [
        [1.5, 2],
        [3, 4],
      ],
      scale: (a) => a * 10,
      unread: 1,
    };
    const kernel = await gpu.kernel(
      ['f64*'],
      (out, { index }) => {
        out[index] = floor(config.scale(config.weights[index][0]) / 2);
      },
      { uses: () => [floor, config] },
    );
    const out = new Float64Array(2);
    config.unread = 2;
    await kernel.run({ threads: 2 }, out);
    expect([...out]).toEqual([7, 15]);
    config.weights[1][0] = 5;
    expect((await failureOf(kernel.run({ threads: 2 }, out))).message).toMatch('config.weights.1.0 was 3');
  });

  it("does not take a helper's name for the listed one of that spelling", async () => {
    const [helper, theirs] = moduleOf('const SCALE = 2; return [(a) => a * SCALE, SCALE];');
    const SCALE = 3;
    const fn = (out) => {
      out[0] = helper(1) * 10 + SCALE;
    };
    expect((await failureOf(answerOf(fn, () => [helper, SCALE]))).message).toMatch('this SCALE is another');
    expect(await answerOf(fn, () => [helper, SCALE, theirs])).toBe(23);
  });

  it('does not take a name that is not listed for one that happens to equal it', async () => {
    const [listed, other] = [1, 1];
    const fn = (out) => {
      out[0] = listed + other;
    };
    expect((await failureOf(answerOf(fn, () => [listed]))).message).toMatch('other is from outside');
  });

  it("does not take another module's variable for an equal constant, nor its own isFinite for the global one", async () => {
    const [amplify, clip] = moduleOf(`let gain = 1;
      const isFinite = (v) => v < 100;
      return [(v) => v * gain, (v) => (isFinite(v) ? v : 0)];`);
    const ONE = 1;
    const amplified = (out) => {
      out[0] = amplify(5) + ONE;
    };
    expect((await failureOf(answerOf(amplified, () => [amplify, ONE]))).message).toMatch(
      'gain is from outside',
    );
    const clipped = (out) => {
      out[0] = clip(300);
    };
    expect((await failureOf(answerOf(clipped, () => [clip]))).message).toMatch('isFinite is from outside');
  });

  it('computes with a table of objects, with booleans that meet numbers, and with bigints kept small by %', async () => {
    const spheres = [
      { radius: 2, centre: [1, 2] },
      { radius: 3, centre: [5, 7] },
    ];
    const fn = (out) => {
      let [any, hash, long] = [false, 0n, 1n];
      for (let i = 0; i < 2; i++) {
        out[0] += spheres[i].radius * spheres[i].centre[1];
        any |= out[0] > 20;
      }
      for (let i = 0; i < 40; i++) {
        hash = (hash * 31n + BigInt(i)) % 1000000000039n;
        long = (long * 6364136223846793005n + 1n) % 2n ** 64n;
      }
      for (let i = 1, first = () => i; i < 4; i++) out[0] += first();
      const sums = [0, 0.5, 1];
      for (let i = 0; i < 7; i++) sums[i % 3] += out[0] * i;
      out[0] = sums[0] - sums[1] * sums[2];
      out[0] += any + Number(hash) + Number(long >> 50n);
    };
    const expected = [0];
    fn(expected);
    expect(await answerOf(fn, () => [spheres])).toBe(expected[0]);
  });

  it("does not take a function of the user's for a build tool's wrapper or counter", async () => {
    const label = (f) => (a) => -f(a);
    const wrapped = (out) => {
      out[0] = label((a) => a, 'negated')(1);
    };
    expect((await failureOf(answerOf(wrapped))).message).toMatch('label is from outside');
  });

  it('refuses a list that cannot be read, a typed array, and a function with no text', async () => {
    const table = new Float32Array(4);
    const list = [table];
    const fn = (out) => {
      out[0] = table[1];
    };
    expect((await failureOf(answerOf(fn, () => [table]))).message).toMatch('pass arrays as arguments');
    for (const uses of [list, () => list, () => [...list]])
      expect(await failureOf(answerOf(fn, uses))).toBeInstanceOf(TypeError);
    expect((await failureOf(answerOf(fn.bind(null)))).message).toMatch('bound, and so has no text');
  });
});
