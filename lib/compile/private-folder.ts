// Whoever can write a folder, or replace one on the way to it, chooses the code that is loaded from it.

import type { Stats } from 'node:fs';
import { lstat, mkdtemp, readFile, readlink, rm, rmdir } from 'node:fs/promises';
import { isAbsolute, join, sep } from 'node:path';
import { ignore } from '../base/cleanup.js';
import { temporaryFolder } from '../base/environment.js';
import { OffloadError } from '../base/errors.js';
import { isError } from '../base/realm.js';
import { ConcurrencyLimit } from './concurrency-limit.js';
import { openFiles } from './regular-file.js';

const GROUP_WRITE = 0o020;
const OTHERS_WRITE = 0o002;
const STICKY = 0o1000;
/** Linux's own. */
const MOST_LINKS = 40;

/** Kubernetes mounts an `emptyDir` writable by all and not sticky, often as /tmp. */
const SPARE_TEMPORARY_FOLDERS = ['/tmp', '/dev/shm'];

/** What cannot stand in the path of an `#include`: its closing quote, a line end, or a trigraph. */
const UNSPELLABLE = /["\r\n]|\?\?/;

/** Each compile in a folder opens files and takes room on the disk. The addon runs at most this many compilers. */
const folders = new ConcurrencyLimit(8);

function isOursOrRoots(uid: number): boolean {
  return uid === 0 || uid === (process.geteuid?.() ?? uid);
}

export function isPrivateFile({ uid, mode }: Stats): boolean {
  return isOursOrRoots(uid) && (mode & (GROUP_WRITE | OTHERS_WRITE)) === 0;
}

/** Ubuntu and Fedora give each user a group to themselves, and a umask that lets it write. */
async function isOwnGroup(gid: number): Promise<boolean> {
  if (gid === 0 || gid !== process.geteuid?.() || gid !== process.getegid?.()) return false;
  const groups = await openFiles.run(() => readFile('/etc/group', 'utf8')).catch(() => '');
  return new RegExp(`^[^:\\n]+:[^:\\n]*:${gid}:$`, 'm').test(groups);
}

async function othersCanWrite({ mode, gid }: Stats): Promise<boolean> {
  return (mode & OTHERS_WRITE) !== 0 || ((mode & GROUP_WRITE) !== 0 && !(await isOwnGroup(gid)));
}

/**
 * How another user could change what an absolute path holds, as a clause; undefined if none can. It is
 * followed as the kernel would, as far as it exists. In a sticky folder nobody can replace what is ours, so
 * one may be on the way.
 */
export async function findExposure(path: string): Promise<string | undefined> {
  // In a user namespace, root's files show another owner.
  const administrator = (await lstat(sep)).uid;
  const steps = path.split(sep).filter(Boolean);
  let folder: string = sep;
  let isShared = false;
  for (let links = 0; steps.length > 0; ) {
    const next = join(folder, steps.shift() as string);
    const stats = await lstat(next).catch(ignore);
    if (!stats) return undefined;
    if (!isOursOrRoots(stats.uid) && stats.uid !== administrator)
      return `${next} belongs to user ${stats.uid}`;
    if (stats.isSymbolicLink()) {
      if (++links > MOST_LINKS) return `${next} is a loop of symbolic links`;
      const target = await readlink(next);
      steps.unshift(...target.split(sep).filter(Boolean));
      if (isAbsolute(target)) folder = sep;
      continue;
    }
    // Such as /dev/null, which holds nothing.
    if (!stats.isDirectory()) return undefined;
    folder = next;
    isShared = await othersCanWrite(stats);
    if (isShared && !(stats.mode & STICKY)) return `other users can write to ${folder}`;
  }
  return isShared ? `other users can write to ${folder}` : undefined;
}

async function makePrivateFolder(unfit: RegExp): Promise<string> {
  const exposures: string[] = [];
  for (const parent of new Set([temporaryFolder(), ...SPARE_TEMPORARY_FOLDERS])) {
    if (unfit.test(parent)) continue;
    const folder = await mkdtemp(join(parent, 'gpu-offload-'));
    const exposure = await findExposure(folder);
    if (!exposure) return folder;
    await rmdir(folder).catch(ignore);
    exposures.push(exposure);
  }
  throw new OffloadError(
    'COMPILE_FAILED',
    `There is no safe folder to compile in: ${exposures.join('; ')}. Set TMPDIR to a private folder.`,
  );
}

/**
 * Lends a new folder that no other user can reach or replace. A failure of the disk is `COMPILE_FAILED`. Only a few
 * are lent at once, so `work` must not ask for another. Its path does not match `unfit`.
 */
export function withPrivateFolder<T>(work: (folder: string) => Promise<T>, unfit = UNSPELLABLE): Promise<T> {
  return folders.run(() => workInNewFolder(work, unfit));
}

async function workInNewFolder<T>(work: (folder: string) => Promise<T>, unfit: RegExp): Promise<T> {
  let folder: string | undefined;
  try {
    folder = await makePrivateFolder(unfit);
    return await work(folder);
  } catch (cause) {
    if (!(isError(cause) && 'syscall' in cause)) throw cause;
    const message = `Cannot write the compiler's files (${cause.message}). Set TMPDIR to a writable folder with room.`;
    throw new OffloadError('COMPILE_FAILED', message, { cause });
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true }).catch(ignore);
  }
}
