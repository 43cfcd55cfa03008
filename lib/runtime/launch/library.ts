// The command for a vendor library's work.

import type { LibraryTask } from '../../base/library.js';
import { type Command, command } from '../commands/command.js';
import { type Access, access } from '../hazards/access.js';
import type { Region } from '../memory/allocation.js';
import type { Runtime } from '../runtime.js';

/** A library makes a few launches for each call that it takes without blocking. */
const TRAITS = { isOpenEnded: true, entries: 4 };

/**
 * By the time that the command is submitted, the task must be prepared, and the workspace's block have the size that
 * it asks for.
 */
export function libraryCommand(
  runtime: Runtime,
  task: LibraryTask,
  arrays: readonly Access[],
  workspace?: Region,
): Command {
  const accesses = workspace ? [...arrays, access(workspace, 'overwrite')] : arrays;
  const action = {
    kind: 'library call',
    operation: { kind: 'library', task, memory: accesses.map(({ region }) => region) },
    host: runtime,
  } as const;
  return command(action, accesses, TRAITS);
}
