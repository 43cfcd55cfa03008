// Global set-up: the tests never touch the user's own cache.

import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export default function useScratchCache() {
  const folder = mkdtempSync(join(tmpdir(), 'gpu-offload-test-'));
  process.env.GPU_OFFLOAD_CACHE_DIR = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
