// No code is loaded from, or built in, a place that another user can change.

import { chmodSync, lchownSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { findExposure, withPrivateFolder } from '../../lib/compile/private-folder.js';
import { openHost } from '../host/helpers.js';
import { folderWith } from './helpers.js';

const STRANGER = 54_321;
const NOBODY = 65_534;

afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

/** Only root can give a file away. Anyone else sees their own files as a stranger would. */
function giveAway(path) {
  if (process.getuid() === 0) lchownSync(path, STRANGER, STRANGER);
  else vi.spyOn(process, 'geteuid').mockReturnValue(STRANGER);
}

/** `link/cache` leads to `real/parent/cache`. */
function layout() {
  const root = folderWith();
  const at = (path) => join(root, path);
  for (const path of ['real/parent/cache', 'links']) mkdirSync(at(path), { recursive: true, mode: 0o700 });
  symlinkSync('../real/parent', at('links/link'));
  return { at, cacheDir: at('links/link/cache') };
}

const EXPOSURES = [
  ['the folder is writable by all', (at) => chmodSync(at('real/parent/cache'), 0o777), /write to .*cache\b/],
  ['it is sticky too', (at) => chmodSync(at('real/parent/cache'), 0o1777), /write to .*cache\b/],
  ["a folder above the link's target is", (at) => chmodSync(at('real'), 0o757), /write to .*real\b/],
  ['the folder that holds the link is', (at) => chmodSync(at('links'), 0o777), /write to .*links\b/],
  ["the folder is another's", (at) => giveAway(at('real/parent/cache')), /belongs to user/],
  ["a folder above is another's", (at) => giveAway(at('real')), /belongs to user/],
  ["the link is another's", (at) => giveAway(at('links/link')), /belongs to user/],
  [
    'a group that is not ours alone can write',
    (at) => {
      chmodSync(at('real/parent'), 0o770);
      vi.spyOn(process, 'getegid').mockReturnValue(STRANGER);
    },
    /write to .*parent\b/,
  ],
];

test.each(EXPOSURES)('it is seen when %s', async (_, expose, reason) => {
  const { at, cacheDir } = layout();
  expect(await findExposure(cacheDir)).toBeUndefined();
  expose(at);
  expect(await findExposure(cacheDir)).toMatch(reason);
});

test('a sticky folder may be on the way, and a loop of links ends', async () => {
  const { at, cacheDir } = layout();
  chmodSync(at('real'), 0o1777);
  expect(await findExposure(cacheDir)).toBeUndefined();
  expect(await findExposure('/dev/null')).toBeUndefined();
  symlinkSync(at('loop'), at('loop'));
  expect(await findExposure(at('loop/cache'))).toMatch(/loop of symbolic links/);
});

test("a user's own group may write", async ({ skip }) => {
  const id = process.getuid() || NOBODY;
  const hasOwnGroup = new RegExp(`:${id}:$`, 'm').test(readFileSync('/etc/group', 'utf8'));
  skip(!hasOwnGroup || (id !== NOBODY && id !== process.getgid()), 'this user has no group to themselves');
  const folder = folderWith();
  lchownSync(folder, id, id);
  chmodSync(folder, 0o775);
  for (const call of ['geteuid', 'getegid']) vi.spyOn(process, call).mockReturnValue(id);
  expect(await findExposure(folder)).toBeUndefined();
});

test('the host device neither reads nor writes an exposed cache, and says so once', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockReturnValue();
  const { at, cacheDir } = layout();
  const gpu = await openHost({ cacheDir });
  const isHit = async (name) => (await gpu.compile(`__global__ void ${name}() {}`)).fromCache;
  expect([await isHit('a'), await isHit('a')]).toEqual([false, true]);
  chmodSync(at('real'), 0o777);
  expect([await isHit('a'), await isHit('b')]).toEqual([false, false]);
  expect(readdirSync(cacheDir)).toHaveLength(1);
  expect(warn).toHaveBeenCalledExactlyOnceWith(expect.stringContaining(`write to ${at('real')}.`), {
    code: 'GPU_OFFLOAD_UNSAFE_CACHE',
  });
});

test('a user without a home does not trust a cache that was left in the temporary folder', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockReturnValue();
  const temporary = folderWith();
  const planted = join(temporary, `gpu-offload-${process.geteuid()}`);
  mkdirSync(planted);
  chmodSync(planted, 0o777);
  for (const name of ['GPU_OFFLOAD_CACHE_DIR', 'XDG_CACHE_HOME', 'HOME']) vi.stubEnv(name, '');
  vi.stubEnv('TMPDIR', temporary);
  await (await openHost()).compile('');
  expect(readdirSync(planted)).toEqual([]);
  expect(warn.mock.calls[0][0]).toContain(planted);
});

test('compilers work in a private folder, and elsewhere if TMPDIR is open to others', async () => {
  const temporary = folderWith();
  vi.stubEnv('TMPDIR', temporary);
  const borrow = () => withPrivateFolder(async (folder) => [dirname(folder), statSync(folder).mode & 0o777]);
  expect(await borrow()).toEqual([temporary, 0o700]);
  chmodSync(temporary, 0o777);
  expect(await borrow()).toEqual([expect.stringMatching(/^\/tmp$|^\/dev\/shm$/), 0o700]);
  expect(readdirSync(temporary)).toEqual([]);
});
