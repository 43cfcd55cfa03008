import { mkdir, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ignore } from '../../base/cleanup.js';
import { withPrivateFolder } from '../../compile/private-folder.js';
import { openFiles } from '../../compile/regular-file.js';
import type { SourceTree } from '../../compile/source/includes.js';
import { writeSources } from '../../compile/source/source-files.js';
import { headersFor, standardLibrary } from '../../compile/source/standard-headers.js';
import { codeOnly } from '../../compile/source/text.js';

export const HEADER_FOLDER = fileURLToPath(new URL('../../../native/host/include', import.meta.url));

let headerTexts: Promise<string[]> | undefined;

async function readHeaders(): Promise<string[]> {
  const names = (await readdir(HEADER_FOLDER, { recursive: true }))
    .filter((name) => name.endsWith('.h'))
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

/** Every identifier in that text. */
export async function builtInNames(): Promise<ReadonlySet<string>> {
  const texts = await builtInText();
  headerNames ??= new Set(texts.flatMap((text) => codeOnly(text).match(/\w+/g) ?? []));
  return headerNames;
}

/** The toolkit's headers for device code, beyond those among the standard ones. The host device has its own, or none. */
const TOOLKIT_HEADER =
  /^(?:(?:cccl|crt|cub|cuda|nv|thrust)\/|cooperative_groups\b|curand|cuda_(?:awbarrier|bf16|fp\d|pipeline)|mma\.h$)/;

/**
 * Flags for nvcc often name a folder that holds the toolkit's headers, which would hide the host device's own. It may hold
 * other libraries too, as conda's does.
 */
export async function toolkitsAmong(folders: readonly string[]) {
  const marks = await Promise.all(folders.map((folder) => stat(join(folder, 'cuda_fp16.hpp')).catch(ignore)));
  const toolkits = new Set(folders.filter((_, index) => marks[index]));
  const standard = toolkits.size > 0 ? await standardLibrary() : undefined;
  const skips = (folder: string, name: string) =>
    toolkits.has(folder) && (standard?.headers.has(name) || TOOLKIT_HEADER.test(name));
  return { toolkits, skips };
}

async function writeStandardHeaders(folder: string, tree: SourceTree): Promise<void> {
  const headers = headersFor(tree, await standardLibrary(), false).map(([name, text]) => ({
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
  isImplicit: boolean,
  work: (folder: string) => Promise<T>,
): Promise<T> {
  return withPrivateFolder(async (folder) => {
    await writeSources(folder, 'source.h', tree);
    // Every source is given assert.h, which is the host device's own.
    const includesOthers = !tree.isComplete || [...tree.unresolved].some((name) => name !== 'assert.h');
    if (isImplicit || includesOthers) await writeStandardHeaders(join(folder, 'standard'), tree);
    return work(folder);
  });
}
