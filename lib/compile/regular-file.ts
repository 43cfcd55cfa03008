import { constants, type Stats } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';

/**
 * Lends an open file, so that what is checked is what is read. Undefined for a folder, a device or a pipe,
 * whose reading might never end.
 */
export async function withRegularFile<T>(
  path: string,
  use: (file: FileHandle, stats: Stats) => Promise<T>,
  flags = 0,
): Promise<T | undefined> {
  // Without O_NONBLOCK, opening a pipe would hold a pool thread until someone wrote to it.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOCTTY | flags);
  try {
    const stats = await file.stat();
    return stats.isFile() ? await use(file, stats) : undefined;
  } finally {
    await file.close();
  }
}

/** `checkSize` throws to refuse the file before any of it is read. */
export function readRegularFile(
  path: string,
  checkSize: (bytes: number) => void,
): Promise<Buffer | undefined> {
  return withRegularFile(path, (file, { size }) => {
    checkSize(size);
    return file.readFile();
  });
}
