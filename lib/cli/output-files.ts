// The files that `build` writes. Each appears whole or not at all, and replaces only an earlier one of its kind.

import { mkdir, open, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

export interface OutputFile {
  readonly path: string;
  /** What messages call its kind. */
  readonly kind: string;
  /** What every file of its kind starts with. */
  readonly heading: Uint8Array;
}

async function holdsSomethingElse({ path, heading }: OutputFile): Promise<boolean> {
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile()) return stats !== undefined;
  const handle = await open(path);
  try {
    const { buffer } = await handle.read(Buffer.alloc(heading.length), 0, heading.length, 0);
    return !buffer.equals(heading);
  } finally {
    await handle.close();
  }
}

/** Going by contents protects every input, under any of its names, and headers that only the compiler knows of. */
export async function checkReplaceable(file: OutputFile): Promise<void> {
  if (!(await holdsSomethingElse(file))) return;
  const message = `${file.path} exists and is not ${file.kind}, so it is left alone. Remove it, or choose another name.`;
  throw Object.assign(new Error(message), { code: 'EEXIST' });
}

/** All are written before any is renamed, so a full disk leaves the old set as it was. */
export async function writeTogether(
  files: readonly { path: string; contents: Uint8Array | string }[],
): Promise<void> {
  const staged: { temporary: string; path: string }[] = [];
  let current = '';
  try {
    for (const file of files) {
      current = file.path;
      // A symbolic link stays, and the file that it leads to is replaced.
      const path = await realpath(file.path).catch(() => file.path);
      await mkdir(dirname(path), { recursive: true });
      const temporary = join(dirname(path), `.gpu-offload-${crypto.randomUUID()}.tmp`);
      staged.push({ temporary, path });
      await writeFile(temporary, file.contents, { flag: 'wx', flush: true });
    }
    for (const { temporary, path } of staged) {
      current = path;
      await rename(temporary, path);
    }
  } catch (error) {
    await Promise.allSettled(staged.map(({ temporary }) => rm(temporary)));
    const { message, code } = error as NodeJS.ErrnoException;
    throw Object.assign(new Error(`Cannot write ${current}: ${message}`), { code });
  }
}
