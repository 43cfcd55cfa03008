// Where NVIDIA's libraries and headers are installed: by the toolkit, conda or pip.

import { readdir, realpath, stat } from 'node:fs/promises';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { folderHint } from '../base/environment.js';
import type { Folders } from './vendor-library.js';

const TARGETS = process.arch === 'arm64' ? 'targets/sbsa-linux' : 'targets/x86_64-linux';

export function list(folder: string): Promise<string[]> {
  return readdir(folder).catch(() => []);
}

async function subfolders(parent: string, pattern: RegExp): Promise<string[]> {
  const names = (await list(parent)).filter((name) => pattern.test(name));
  const newestFirst = names.map((name) => ({ name, order: name.replace(/\d+/g, (n) => n.padStart(4, '0')) }));
  return newestFirst.sort((a, b) => (a.order < b.order ? 1 : -1)).map(({ name }) => join(parent, name));
}

/** Relative folders are dropped: what is loaded must not depend on the working folder. */
export function absolute(...folders: (string | undefined)[]): string[] {
  return [...new Set(folders.map((folder) => folder?.trim() ?? '').filter(isAbsolute))];
}

/** Changes when the file is replaced. Undefined if there is none. */
export async function stampOf(path: string): Promise<string | undefined> {
  const stats = await stat(path).catch(() => undefined);
  return stats && `${path} ${stats.size} ${stats.mtimeMs}`;
}

/** The roots that a library was installed under, by its real path and by the one given. */
export async function homesOf(libraryPath: string): Promise<string[]> {
  const paths = absolute(await realpath(libraryPath).catch(() => undefined), libraryPath);
  return paths.map((path) => dirname(dirname(path)));
}

export function chosenRoots(): string[] {
  return absolute(...['CUDA_HOME', 'CUDA_PATH', 'CONDA_PREFIX'].map(folderHint));
}

export async function systemRoots(): Promise<string[]> {
  return ['/usr/local/cuda', ...(await subfolders('/usr/local', /^cuda-\d/)), '/opt/cuda'];
}

async function pipFolders(prefix: string, names: readonly string[]): Promise<string[]> {
  const pythons = await subfolders(join(prefix, 'lib'), /^python3/);
  const vendors = pythons.flatMap((python) =>
    ['site', 'dist'].map((kind) => join(python, `${kind}-packages/nvidia`)),
  );
  const pattern = new RegExp(`^(?:${names.join('|')}|cu\\d+)$`);
  const packages = await Promise.all(vendors.map((vendor) => subfolders(vendor, pattern)));
  return packages.flat().map((folder) => join(folder, 'lib'));
}

/** Before CUDA 13, pip gives each library a folder of its own, which `pipNames` lists. */
export async function libraryFolders(pipNames: readonly string[]): Promise<Folders> {
  const { HOME, PATH } = process.env;
  const inRoot = (root: string) => [join(root, 'lib64'), join(root, 'lib')];
  const onPath = absolute(...(PATH ?? '').split(delimiter)).map((bin) => dirname(bin));
  const prefixes = absolute(
    ...['VIRTUAL_ENV', 'CONDA_PREFIX'].map(folderHint),
    ...onPath,
    HOME && join(HOME, '.local'),
    '/usr/local',
    '/usr',
  );
  const pip: string[] = [];
  for (const prefix of prefixes) pip.push(...(await pipFolders(prefix, pipNames)));
  // A toolkit or conda environment may be on PATH without being named by a variable.
  const unnamed = onPath.filter(
    (prefix) => !['/', '/usr'].includes(prefix) && !prefix.endsWith('node_modules'),
  );
  return {
    before: chosenRoots().flatMap(inRoot),
    after: absolute(
      ...(await systemRoots()).flatMap(inRoot),
      ...unnamed.map((prefix) => join(prefix, 'lib')),
      ...pip,
    ),
  };
}

/** The folders in which the headers under each root may be. */
export function includeFoldersOf(roots: readonly string[]): string[] {
  return absolute(...roots)
    .flatMap((root) => [join(root, 'include'), join(root, TARGETS, 'include')])
    .flatMap((folder) => [folder, join(folder, 'cccl')]);
}
