import { constants, type Stats } from 'node:fs';
import { lstat, mkdir, open, readdir, rename, unlink, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { ignore } from '../base/cleanup.js';
import { OffloadError } from '../base/errors.js';

const DEFAULT_MAX_BYTES = 256 * 2 ** 20;

/** Small entries count as this much, which bounds the number of files that eviction looks at. */
const MIN_CHARGE = 64 * 1024;
const STAT_BATCH = 16;
const ABANDONED_AFTER_MS = 60 * 60 * 1000;

// An entry is: magic with format version, SHA-256 of the rest, key, metadata length, metadata, bytes.
const MAGIC = Buffer.from('GPUOFFC1');
const CHECKED_START = MAGIC.length + 32;
const LENGTH_START = CHECKED_START + 64;
const METADATA_START = LENGTH_START + 4;

const OWN_FILE = /^[0-9a-f]{64}\.(?:entry|[0-9a-f-]{36}\.tmp)$/;

declare const keyBrand: unique symbol;
export type CacheKey = string & { readonly [keyBrand]: true };

export type KeyPart = string | number | boolean | readonly KeyPart[];

export interface CacheEntry<Metadata> {
  /** Anything that survives JSON. */
  readonly metadata: Metadata;
  readonly bytes: Uint8Array;
}

/** `GPU_OFFLOAD_CACHE_DIR`, else `gpu-offload` in the user's cache folder. */
export function defaultCacheDir(): string {
  const { GPU_OFFLOAD_CACHE_DIR, XDG_CACHE_HOME } = process.env;
  const chosen = GPU_OFFLOAD_CACHE_DIR?.trim();
  if (chosen) return resolve(chosen);
  if (XDG_CACHE_HOME && isAbsolute(XDG_CACHE_HOME)) return join(XDG_CACHE_HOME, 'gpu-offload');
  try {
    const home = homedir();
    if (isAbsolute(home)) return join(home, '.cache', 'gpu-offload');
  } catch {
    // A container's user may have neither HOME nor an account.
  }
  return join(tmpdir(), `gpu-offload-${process.getuid?.() ?? 'cache'}`);
}

/** WebCrypto hashes off the JS thread. */
async function sha256(bytes: Uint8Array): Promise<Buffer> {
  return Buffer.from(await crypto.subtle.digest('SHA-256', bytes));
}

/** Start `parts` with the backend's name and the version of its metadata. */
export async function cacheKey(parts: readonly KeyPart[]): Promise<CacheKey> {
  return (await sha256(Buffer.from(JSON.stringify(parts)))).toString('hex') as CacheKey;
}

/** Entries hold code, and a checksum does not stop someone who can write the file. */
function isTrusted({ uid, mode }: Stats): boolean {
  const self = process.getuid?.();
  return self === undefined || ((uid === self || uid === 0) && (mode & 0o022) === 0);
}

interface OwnFile {
  readonly path: string;
  readonly stats: Stats;
}

/** The folder may be one that the user keeps other things in, so only plain files with our names are listed. */
async function listOwnFiles(directory: string): Promise<OwnFile[]> {
  const names = (await readdir(directory)).filter((name) => OWN_FILE.test(name));
  const files: OwnFile[] = [];
  for (let start = 0; start < names.length; start += STAT_BATCH) {
    const batch = names.slice(start, start + STAT_BATCH).map(async (name) => {
      const path = join(directory, name);
      const stats = await lstat(path).catch(ignore);
      if (stats?.isFile()) files.push({ path, stats });
    });
    await Promise.all(batch);
  }
  return files;
}

/** Unfinished files take room, but are not entries. */
function totals(files: readonly OwnFile[]): { entries: number; bytes: number } {
  return {
    entries: files.filter(({ path }) => path.endsWith('.entry')).length,
    bytes: files.reduce((sum, { stats }) => sum + stats.size, 0),
  };
}

/** `fallback` if the file or folder is not there. Any other failure is one that the user asked to hear of. */
function unlessMissing<T>(work: Promise<T>, fallback: T, lead: string): Promise<T> {
  return work.catch((cause: NodeJS.ErrnoException) => {
    if (cause.code === 'ENOENT') return fallback;
    throw new OffloadError('NOT_FOUND', `${lead}: ${cause.message}`, { cause });
  });
}

/** A folder that does not exist is empty. Rejects with `NOT_FOUND` if it cannot be read. */
export async function cacheUsage(
  directory: string,
): Promise<{ entries: number; bytes: number; limit: number }> {
  const files = await unlessMissing(listOwnFiles(directory), [], `Cannot read the cache in ${directory}`);
  return { ...totals(files), limit: DEFAULT_MAX_BYTES };
}

/** Removes our files alone, and tells how much that was. Rejects with `NOT_FOUND` if one cannot be removed. */
export async function clearCache(directory: string): Promise<{ entries: number; bytes: number }> {
  const lead = `Cannot clear the cache in ${directory}`;
  const files = await unlessMissing(listOwnFiles(directory), [], lead);
  for (const { path } of files) await unlessMissing(unlink(path), undefined, lead);
  return totals(files);
}

/**
 * Compiled code on disk, shared between processes without locks: an entry appears by an atomic
 * rename, and is believed only if its checksum holds. No failure of the disk is an error.
 */
export class DiskCache<Metadata> {
  readonly #directory: string;
  readonly #maxBytes: number;
  #chargedSinceEviction = Number.POSITIVE_INFINITY;

  constructor(directory: string, maxBytes = DEFAULT_MAX_BYTES) {
    this.#directory = resolve(directory);
    this.#maxBytes = maxBytes;
  }

  /** Undefined if the entry is missing, damaged, or writable by another user. */
  async get(key: CacheKey): Promise<CacheEntry<Metadata> | undefined> {
    const file = await this.#read(key).catch(ignore);
    if (!file || file.length < METADATA_START || !file.subarray(0, MAGIC.length).equals(MAGIC))
      return undefined;
    if (file.toString('latin1', CHECKED_START, LENGTH_START) !== key) return undefined;
    const checksum = await sha256(file.subarray(CHECKED_START));
    if (!checksum.equals(file.subarray(MAGIC.length, CHECKED_START))) return undefined;
    const bytesStart = METADATA_START + file.readUInt32LE(LENGTH_START);
    const metadata = JSON.parse(file.toString('utf8', METADATA_START, bytesStart)) as Metadata;
    return { metadata, bytes: file.subarray(bytesStart) };
  }

  async set(key: CacheKey, { metadata, bytes }: CacheEntry<Metadata>): Promise<void> {
    const json = Buffer.from(JSON.stringify(metadata));
    if (METADATA_START + json.length + bytes.length > this.#maxBytes) return;
    const file = Buffer.concat([Buffer.alloc(METADATA_START), json, bytes]);
    MAGIC.copy(file);
    file.write(key, CHECKED_START, 'latin1');
    file.writeUInt32LE(json.length, LENGTH_START);
    (await sha256(file.subarray(CHECKED_START))).copy(file, MAGIC.length);

    const temporary = join(this.#directory, `${key}.${crypto.randomUUID()}.tmp`);
    try {
      await mkdir(this.#directory, { recursive: true, mode: 0o700 });
      await writeFile(temporary, file, { flag: 'wx', mode: 0o600 });
      await rename(temporary, this.#path(key));
    } catch {
      await unlink(temporary).catch(ignore);
      return;
    }
    this.#chargedSinceEviction += Math.max(file.length, MIN_CHARGE);
    if (this.#chargedSinceEviction < this.#maxBytes / 16) return;
    this.#chargedSinceEviction = 0;
    await this.#evict().catch(ignore);
  }

  #path(key: CacheKey): string {
    return join(this.#directory, `${key}.entry`);
  }

  async #read(key: CacheKey): Promise<Buffer | undefined> {
    // Without O_NONBLOCK, a pipe in the entry's place would hold a pool thread for ever.
    const handle = await open(this.#path(key), constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      const stats = await handle.stat();
      if (!stats.isFile() || !isTrusted(stats) || stats.size > this.#maxBytes) return undefined;
      const now = new Date();
      await handle.utimes(now, now).catch(ignore);
      return await handle.readFile();
    } finally {
      await handle.close();
    }
  }

  /** Removes the least recently used entries, and what killed writers left behind. */
  async #evict(): Promise<void> {
    const newestFirst = (await listOwnFiles(this.#directory)).sort(
      (a, b) => b.stats.mtimeMs - a.stats.mtimeMs,
    );
    let total = 0;
    for (const { path, stats } of newestFirst) {
      const isTemporary = path.endsWith('.tmp');
      if (!isTemporary) total += Math.max(stats.size, MIN_CHARGE);
      const isUnwanted = isTemporary
        ? Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS
        : total > this.#maxBytes;
      if (isUnwanted) await unlink(path).catch(ignore);
    }
  }
}
