import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { withPrivateFolder } from '../../compile/private-folder.js';
import { openFiles } from '../../compile/regular-file.js';
import type { SourceTree } from '../../compile/source/includes.js';
import { writeSources } from '../../compile/source/source-files.js';
import { headersFor, standardLibrary, toolkitStandIns } from '../../compile/source/standard-headers.js';
import { withoutComments } from '../../compile/source/text.js';

export const HEADER_FOLDER = fileURLToPath(new URL('../../../native/host/include', import.meta.url));

/** Which standard headers a source gets: ours where it includes them, ours unasked too, or the system's. */
export type Library = 'none' | 'implicit' | 'system';

let headerTexts: Promise<string[]> | undefined;

async function readHeaders(): Promise<string[]> {
  const names = (await readdir(HEADER_FOLDER, { recursive: true }))
    .filter((name) => /\.(?:h|ld)$/.test(name))
    .sort();
  const [standard, ...texts] = await Promise.all([
    standardLibrary(),
    ...names.map((name) => openFiles.run(() => readFile(join(HEADER_FOLDER, name), 'utf8'))),
  ]);
  return [...names, ...texts, standard.digest];
}

/** All of our own text that a compilation can see, for cache keys. */
export function builtInText(): Promise<string[]> {
  headerTexts ??= readHeaders().catch((error: unknown) => {
    headerTexts = undefined;
    throw error;
  });
  return headerTexts;
}

let headerNames: Set<string> | undefined;

/** Every word in that text, outside comments. */
export async function builtInNames(): Promise<ReadonlySet<string>> {
  const texts = await builtInText();
  headerNames ??= new Set(texts.flatMap((text) => withoutComments(text).match(/\w+/g) ?? []));
  return headerNames;
}

/** Whether these are all headers of ours. */
export async function areBuiltIn(includes: Iterable<string>): Promise<boolean> {
  const [names, standard] = await Promise.all([builtInText(), standardLibrary()]);
  return [...includes].every((name) => names.includes(name) || standard.headers.has(name));
}

async function writeStandardHeaders(folder: string, tree: SourceTree, library: Library): Promise<void> {
  const standard = await standardLibrary();
  const wanted = library === 'system' ? toolkitStandIns(standard) : headersFor(tree, standard, false);
  const headers = wanted.map(([name, text]) => ({
    path: join(folder, name),
    text,
  }));
  for (const parent of new Set(headers.map(({ path }) => dirname(path))))
    await mkdir(parent, { recursive: true });
  await Promise.all(headers.map(({ path, text }) => openFiles.run(() => writeFile(path, text))));
}

/** Lends a private folder that holds the tree as `source.h`, and in `standard` the headers searched after `HEADER_FOLDER`. */
export function withWorkspace<T>(
  tree: SourceTree,
  library: Library,
  work: (folder: string) => Promise<T>,
): Promise<T> {
  return withPrivateFolder(async (folder) => {
    await writeSources(folder, 'source.h', tree);
    // Every source is given assert.h, which is the host device's own.
    const includesOthers = !tree.isComplete || [...tree.unresolved].some((name) => name !== 'assert.h');
    if (library !== 'none' || includesOthers)
      await writeStandardHeaders(join(folder, 'standard'), tree, library);
    return work(folder);
  });
}
