import { fileURLToPath } from 'node:url';

/** The path of a file in bench/ that tsc does not copy to build/bench/, where this module runs. */
export function sourcePath(name: string): string {
  return fileURLToPath(new URL(`../../bench/${name}`, import.meta.url));
}
