// The file functions' refusals, failures and lifetimes. conformance/numpy-files.test.ts has the files that are right.

import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { fileURLToPath } from 'node:url';
import { deflateRawSync } from 'node:zlib';
import { arrays } from 'gpu-offload/array';
import { describe, expect, it } from 'vitest';
import { folderOfUrls, npy, npyWithHeader, safetensors, zip } from '../support/array-files.js';
import { mockMachine } from '../support/mock.js';
import { detach, expectError, expectSameBytes, failureOf, iota, MiB, turns } from '../support/values.js';

async function setUp(files = {}, options = {}) {
  const { open, mock } = mockMachine();
  const gpu = await open('cuda', options);
  return { gpu, mock, np: arrays(gpu), at: folderOfUrls(files) };
}

const latin1 = (text) => Buffer.from(text, 'latin1');
const GOOD = npy('<i4', '(3,)', Int32Array.of(1, 2, 3));
const LARGE = npy('|u1', `(${12 * MiB},)`, new Uint8Array(12 * MiB));
const member = (fields = {}) => ({ name: 'a.npy', data: GOOD, ...fields });
const afterGood = (fields, method) => zip([member({ name: 'good.npy' }), member(fields)], method);
const tensor = (begin, end, fields = {}) => ({
  dtype: 'U8',
  shape: [end - begin],
  data_offsets: [begin, end],
  ...fields,
});
const TORCH = zip([
  { name: 'model/data.pkl', data: latin1('\x80\x02}q\0.') },
  { name: 'model/data/0', data: GOOD },
]);
const OLD_TORCH = latin1('\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.\x80\x02M\xe9\x03.');

describe('is refused before memory is taken', () => {
  const cases = {
    load: [
      [/it is empty/, Buffer.alloc(0)],
      [/truncated: 3 bytes/, GOOD.subarray(0, 3)],
      [/truncated: its header/, GOOD.subarray(0, 20)],
      [/truncated: i32 \[3\] needs 12 bytes, but there are 11/, GOOD.subarray(0, -1)],
      [/truncated: f64 \[1000000, 1000000\]/, npy('<f8', '(1000000, 1000000)')],
      [/too large for an array/, npy('<f8', '(0, 4294967296, 4294967296)')],
      [/65 axes/, npy('<f8', `(${'1,'.repeat(65)})`)],
      [/not a list of lengths/, npy('<f8', '(-1,)')],
      [/not a list of lengths/, npy('<f8', '(1,,)')],
      [/"<i3", is unknown/, npy('<i3', '()')],
      [/version 4.0/, latin1('\x93NUMPY\x04\0\0\0\0\0')],
      [/header claims 4294967295 bytes/, latin1('\x93NUMPY\x02\0\xff\xff\xff\xff{')],
      [/not a dictionary/, npyWithHeader("{'descr': '<f8', 'shape': ()}")],
      [/not a dictionary/, npy('<f8', '(), extra')],
      [/pickle/, TORCH],
      [/pickle/, OLD_TORCH],
      [/Git LFS/, latin1('version https://git-lfs.github.com/spec/v1\n')],
      [/starts with "<!DOCTYPE/, latin1('<!DOCTYPE html>')],
      [/npz; use loadTensors/, zip([member()])],
      [/safetensors; use loadTensors/, safetensors({})],
    ],
    loadTensors: [
      [/use load\(\)/, GOOD],
      [/pickle/, TORCH],
      [/"a.npy" in the bytes: .*pickle/, afterGood({ data: npy('|O', '(1,)') })],
      [/truncated/, zip([member()]).subarray(0, -1)],
      [/CRC/, afterGood({ crc: 1 })],
      [/CRC/, afterGood({ crc: 1 }, 8)],
      [/encrypted/, afterGood({ flags: 1 })],
      [/method 12/, afterGood({ method: 12 })],
      [/not a .npy file/, afterGood({ data: latin1('some other file') })],
      [/two arrays named "a"/, zip([member(), member()])],
      [/claims 5 bytes, but \d+ are stored/, afterGood({ size: 5 })],
      [/overlaps .*zip bomb/, afterGood({ offset: 0 })],
      [/expand to 4000000000, as in a zip bomb/, afterGood({ size: 4e9 }, 8)],
      [/expands past .*zip bomb/, afterGood({ packed: deflateRawSync(Buffer.concat([GOOD, LARGE])) }, 8)],
      [/beyond its array, as in a zip bomb/, afterGood({ data: Buffer.concat([GOOD, LARGE]) }, 8)],
      [/expands to less/, afterGood({ packed: deflateRawSync(GOOD.subarray(0, -1)) }, 8)],
      [/compressed data is damaged/, afterGood({ packed: Buffer.alloc(20, 0xff) }, 8)],
      [/compressed data is damaged/, afterGood({ packed: deflateRawSync(GOOD).subarray(0, -4) }, 8)],
      [/header claims 18446744073709551615 bytes/, latin1(`${'\xff'.repeat(8)}{"a":1}`)],
      [/truncated: its header/, safetensors({ a: tensor(0, 1) }).subarray(0, 12)],
      [/truncated: the data/, safetensors({ a: tensor(0, 2) }, '1')],
      [/1 bytes after/, safetensors({ a: tensor(0, 2) }, '123')],
      [/"b" overlaps/, safetensors({ a: tensor(0, 2), b: tensor(1, 3) }, '123')],
      [/"a" follows a gap/, safetensors({ a: tensor(1, 3) }, '123')],
      [/span 2 bytes, but f32 \[2\] needs 8/, safetensors({ a: tensor(0, 2, { dtype: 'F32' }) }, '12')],
      [/"F8_E4M3"/, safetensors({ a: tensor(0, 2, { dtype: 'F8_E4M3' }) }, '12')],
      [/data_offsets/, safetensors({ a: tensor(-1, 1) }, '12')],
      [
        /a name twice/,
        safetensors(`{"a":${JSON.stringify(tensor(0, 0))},"\\u0061":${JSON.stringify(tensor(0, 0))}}`),
      ],
      [/not JSON/, safetensors('{"a":')],
      [/not a JSON object/, safetensors(' []')],
      [/not UTF-8/, latin1('\x02\0\0\0\0\0\0\0{\xff')],
      [/limit of 2097152 values/, safetensors(`{"a":${'['.repeat(3e6)}`)],
    ],
  };
  for (const [name, list] of Object.entries(cases)) {
    it(`by ${name}()`, async () => {
      const { np, gpu } = await setUp();
      for (const [cause, bytes] of list) await expectError(np[name](bytes), 'INVALID_FILE', cause);
      expect(gpu.memory().peak).toBe(0);
    });
  }

  it('if its tensors could not all fit', async () => {
    const { np, gpu } = await setUp({}, { memoryLimit: 16 * MiB });
    const file = zip(
      ['a.npy', 'b.npy'].map((name) => ({ name, data: LARGE })),
      8,
    );
    await expectError(np.loadTensors(file), 'OUT_OF_MEMORY', /24 MiB/);
    expect(gpu.memory().peak).toBe(0);
  });
});

it('loads the headers of Python 2 and of other writers', async () => {
  const { np } = await setUp();
  for (const header of [
    "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }   \n",
    "{u'descr': u'<i2', u'fortran_order': False, u'shape': (1, 2)}\n",
    '{"shape":(1,2,),"fortran_order":True,"descr":"=i2"}',
  ]) {
    const x = await np.load(npyWithHeader(header, Int16Array.of(5, -6, 7)));
    expect(await x.toArray()).toEqual([[5, -6]]);
  }
});

it('loads any byte but 0 as true', async () => {
  const { np } = await setUp();
  const x = await np.load(npy('|b1', '(11,)', Uint8Array.of(0, 1, 1, 0, 0, 2, 255, 1, 0, 128, 0)));
  expect([...(await x.read())]).toEqual([0, 1, 1, 0, 0, 1, 1, 1, 0, 1, 0]);
});

it('loads safetensors with metadata, unaligned offsets, or a length that looks like a pickle', async () => {
  const { np } = await setUp();
  const header = {
    __metadata__: { 'a:\\': '"{' },
    wide: tensor(1, 9, { dtype: 'F64', shape: [] }),
    byte: tensor(0, 1),
  };
  const data = Uint8Array.of(7, ...new Uint8Array(Float64Array.of(1.5).buffer));
  for (const length of [0, 0x280]) {
    const { byte, wide, ...rest } = await np.loadTensors(
      safetensors(JSON.stringify(header).padEnd(length), data),
    );
    expect([await byte.item(), await wide.item(), rest]).toEqual([7, 1.5, {}]);
  }
});

it('passes over the folders in an archive', async () => {
  const { np } = await setUp();
  const clutter = ['in/', '__MACOSX/._a.npy'].map((name) => ({ name, data: Buffer.alloc(0) }));
  expect(Object.keys(await np.loadTensors(zip([...clutter, member({ name: 'in/a.npy' })])))).toEqual([
    'in/a',
  ]);
});

it('takes any view or buffer of bytes', async () => {
  const { np } = await setUp();
  const shared = new Uint8Array(new SharedArrayBuffer(GOOD.length + 1));
  shared.set(GOOD, 1);
  for (const bytes of [new Uint8Array(GOOD).buffer, new DataView(shared.buffer, 1)])
    expect(await (await np.load(bytes)).toArray()).toEqual([1, 2, 3]);
});

it('converts as astype does, in either order of axes', async () => {
  const { np } = await setUp();
  const file = npyWithHeader(
    "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 2)}",
    latin1('\0\0\0\x01\xff\xfe\x01\0'),
  );
  for (const dtype of ['bool', 'u8', 'bf16', 'c128']) {
    const expected = np
      .asarray([
        [0n, -2n],
        [1n, 256n],
      ])
      .astype(dtype);
    const x = await np.load(file, { dtype });
    expect([x.dtype, await x.toArray()]).toEqual([dtype, await expected.toArray()]);
  }
});

it('rejects misuse, and makes no file', async () => {
  const { np, at } = await setUp();
  const x = np.ones(2);
  for (const [call, message] of [
    [() => np.load('a.npy'), /bytes or a file: URL, such as pathToFileURL/],
    [() => np.load(new URL('data:,a')), /file: URL/],
    [() => np.load(detach(new Uint8Array(1))), /detached/],
    [() => np.load(GOOD, { dtype: 'float32' }), /dtype/],
    [() => np.load(GOOD, { signal: 1 }), /AbortSignal/],
    [() => np.load(npy('<u2', '(0,)'), { dtype: 'bf16' }), /values or bits/],
    [() => np.load(npy('<c8', '(0,)'), { dtype: 'f32' }), /imaginary/],
    [() => np.loadTensors(GOOD, { dtype: 'f32' }), /no option "dtype"/],
    [() => np.save(x, at('a')), /file: URL/],
    [() => np.save(at('a'), [1]), /NDArray/],
    [() => np.saveTensors(at('a'), new Map()), /an object/],
    [
      () =>
        np.saveTensors(
          at('a'),
          new (class {
            get w() {
              return x;
            }
          })(),
        ),
      /inherits "w"/,
    ],
    [() => np.saveTensors(at('a'), Object.create({ x })), /inherits "x"/],
    [() => np.saveTensors(at('a'), { x, y: 1 }), /tensor "y"/],
    [() => np.saveTensors(at('a'), { __metadata__: x }), /other than __metadata__/],
    [() => np.saveTensors(at('a'), { '\ud800': x }), /well-formed/],
    [() => np.saveTensors(at('a'), { z: x.astype('c128') }), /"z" .* c128/],
  ])
    await expectError(call(), TypeError, message);
  expect(fs.readdirSync(at())).toEqual([]);
});

it('names a path that cannot be read or written', async () => {
  const { np, at } = await setUp();
  execFileSync('mkfifo', [fileURLToPath(at('pipe'))]);
  fs.symlinkSync('loop', at('loop'));
  for (const [name, cause] of [
    ['no/a.npy', 'ENOENT'],
    ['', 'folder'],
    ['pipe', 'pipe'],
    ['loop', 'ELOOP'],
  ]) {
    await expectError(np.load(at(name)), 'NOT_FOUND', new RegExp(`Cannot read /.*${name}: .*${cause}`));
    await expectError(
      np.save(at(name), np.ones(1)),
      'NOT_FOUND',
      new RegExp(`Cannot write /.*${name}: .*${cause}`),
    );
  }
  expect(fs.readdirSync(at())).toEqual(['loop', 'pipe']);
});

describe('a load that fails midway keeps nothing', () => {
  const descriptors = () => fs.readdirSync('/proc/self/fd').length;
  const files = { 'a.npy': LARGE, 'a.npz': zip([member(), { name: 'b.npy', data: LARGE }], 8) };

  it.each([
    ['load', 'a.npy', {}],
    ['load', 'a.npy', { dtype: 'i8' }],
    ['loadTensors', 'a.npz', {}],
  ])('when %s(%s, %o) is aborted', async (method, name, options) => {
    const { np, gpu, at } = await setUp(files);
    const controller = new AbortController();
    const before = descriptors();
    const failure = failureOf(np[method](at(name), { ...options, signal: controller.signal }));
    while (gpu.memory().inUse < 12 * MiB) await turns(1);
    controller.abort();
    expect(await failure).toBe(controller.signal.reason);
    expect([gpu.memory().inUse, descriptors()]).toEqual([0, before]);
  });

  it('when the file shrinks', async () => {
    const { np, gpu, at } = await setUp(files);
    const failure = expectError(np.load(at('a.npy')), 'INVALID_FILE', /truncated while/);
    while (gpu.memory().inUse === 0) await turns(1);
    fs.truncateSync(at('a.npy'), 9 * MiB);
    await failure;
    expect(gpu.memory().inUse).toBe(0);
  });

  it('when a conversion has no room', async () => {
    const { np, gpu } = await setUp({}, { memoryLimit: 15 * MiB });
    await expectError(np.load(LARGE, { dtype: 'i8' }), 'OUT_OF_MEMORY');
    expect(gpu.memory().inUse).toBe(0);
  });

  it('when the device is closed', async () => {
    const { np, gpu, at } = await setUp(files);
    const failure = expectError(np.load(at('a.npy')), 'DISPOSED');
    while (gpu.memory().inUse === 0) await turns(1);
    await Promise.all([gpu.close(), failure]);
  });
});

describe('save', () => {
  const expectOnlyOld = (at) =>
    expect([fs.readdirSync(at()), fs.readFileSync(at('a'), 'utf8')]).toEqual([['a'], 'old']);

  it('leaves the old file if a check of the array failed', async () => {
    const { np, gpu, at } = await setUp({ a: 'old' });
    await np.scope(async () => {
      const bad = () => np.arange(3).at(np.asarray([0n, 5n]));
      await expectError(np.save(at('a'), bad()), 'OUT_OF_BOUNDS');
      await expectError(np.save(at('a'), bad().eval().flip()), 'OUT_OF_BOUNDS');
      await expectError(np.saveTensors(at('a'), { a: np.ones(3), b: bad().add(1) }), 'OUT_OF_BOUNDS');
    });
    expectOnlyOld(at);
    expect(gpu.memory().inUse).toBe(0);
  });

  it('leaves the old file if the device is closed first', async () => {
    const { gpu, np, at } = await setUp({ 'a.npy': GOOD });
    const saving = failureOf(np.save(at('a.npy'), np.arange(5)));
    await gpu.close();
    expect(await saving).toMatchObject({ code: 'DISPOSED' });
    expect([fs.readdirSync(at()), fs.readFileSync(at('a.npy'))]).toEqual([['a.npy'], GOOD]);
  });

  it('leaves the old file if it is aborted midway', async () => {
    const { np, at } = await setUp({ a: 'old' });
    const controller = new AbortController();
    const failure = failureOf(np.save(at('a'), await np.load(LARGE), { signal: controller.signal }));
    const isBegun = (name) => fs.statSync(at(name)).size > MiB;
    while (!fs.readdirSync(at()).some(isBegun)) await turns(1);
    controller.abort();
    expect(await failure).toBe(controller.signal.reason);
    expectOnlyOld(at);
  });

  it.skipIf(process.getuid() === 0)('leaves a read-only file', async () => {
    const { np, at } = await setUp({ a: 'old' });
    fs.chmodSync(at('a'), 0o444);
    await expectError(np.save(at('a'), np.ones(1)), 'NOT_FOUND', /EACCES/);
    expectOnlyOld(at);
  });

  it('keeps permissions, and follows links even to a file that is not there yet', async () => {
    const { np, at } = await setUp({ 'deep/old': 'old', 'deep/er/usual': '' });
    fs.chmodSync(at('deep/old'), 0o660);
    fs.symlinkSync('deep/er', at('folder'));
    for (const name of ['old', 'new']) {
      fs.symlinkSync(`folder/../${name}`, at(name));
      await np.save(at(name), np.asarray(4));
      expect(fs.lstatSync(at(name)).isSymbolicLink()).toBe(true);
      expect(await (await np.load(at(`deep/${name}`))).item()).toBe(4);
    }
    expect(fs.statSync(at('deep/old')).mode & 0o777).toBe(0o660);
    expect(fs.statSync(at('deep/new')).mode).toBe(fs.statSync(at('deep/er/usual')).mode);
  });

  it('writes views in row-major order, a chunk at a time', async () => {
    const { np, gpu, at } = await setUp();
    const x = await np.upload(iota(600_000, Float64Array), { shape: [1000, 600] });
    const views = [
      x.T,
      x.at('::-1'),
      x.at('1:'),
      x.at(3, '::-7'),
      x.broadcastTo([2, 1000, 600]),
      np.full([3], 2),
    ];
    for (const view of views) {
      await np.save(at('a'), view);
      expectSameBytes(fs.readFileSync(at('a')).subarray(128), await view.read());
    }
    for (const array of [x, ...views]) array.dispose();
    expect(gpu.memory().inUse).toBe(0);
  });

  it('writes the value at the call, whatever becomes of the array', async () => {
    const { np, gpu, at } = await setUp();
    const data = iota(2 * MiB);
    let x = await np.upload(data);
    let isSaved = false;
    const saved = np.save(at('a'), x).then(() => {
      isSaved = true;
    });
    for (let step = 1; !isSaved; step++) {
      using old = x;
      x = old.with([-step], -1).eval();
      await (step < 8 ? np.scope(() => x.at(0).item()) : saved);
    }
    expectSameBytes(fs.readFileSync(at('a')).subarray(128), data);
    x.dispose();
    expect(gpu.memory().inUse).toBe(0);
  });
});

it('a scope owns what is loaded in it, and may end before a save does', async () => {
  const { np, gpu, at } = await setUp();
  const escaped = {};
  const { a } = await np.scope(async () => {
    escaped.array = await np.load(GOOD, { dtype: 'f32' });
    const tensors = await np.loadTensors(zip([member()], 8));
    escaped.save = np.saveTensors(at('a'), { doubled: escaped.array.mul(2) });
    return tensors;
  });
  await escaped.save;
  await expectError(escaped.array.read(), 'DISPOSED');
  expect(await a.toArray()).toEqual([1, 2, 3]);
  a.dispose();
  expect(await np.scope(async () => (await np.loadTensors(at('a'))).doubled.toArray())).toEqual([2, 4, 6]);
  expect(gpu.memory().inUse).toBe(0);
});

it('more loads than may have a file open all finish, though each waits for a compile', async () => {
  const { np, at } = await setUp({ a: GOOD });
  const sum = () => np.scope(async () => (await np.load(at('a'), { dtype: 'f64' })).sum().item());
  expect(await Promise.all(Array.from({ length: 150 }, sum))).toEqual(Array(150).fill(6));
});
