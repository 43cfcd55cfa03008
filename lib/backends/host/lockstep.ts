// Makes a warp's lanes meet at each iteration of the loops in which they take turns. The compiler has left a call
// at the start of every block of code, and so a place where no register is in use.

import { calleeOf, isLocal, type Line, readAssembly, targetOf, UNKNOWN_CALLEE } from './assembly.js';
import { TURN } from './needs.js';

const BLOCK_START = '__sanitizer_cov_trace_pc';
/** Its loops run threads and lanes, and its pointers lead to the addon. */
const RUNTIME = /^_ZZ?NK?13__gpu_offload|^__(?:tsan|gpu_offload)_|^(?:printf|malloc|free)$/;

function callAtLoopHead(end: string): string {
  return process.arch === 'x64'
    ? `\tleaq ${end}(%rip), %rdi\n\tcall __gpu_offload_loop`
    : `\tadr x0, ${end}\n\tbl __gpu_offload_loop`;
}

/** For each line, the function that it is in. */
function ownersOf(lines: readonly Line[]): string[] {
  let owner = '';
  return lines.map(({ label }) => {
    if (label && !isLocal(label)) owner = label;
    return owner;
  });
}

/** The functions whose calls may take a turn. */
function takingTurns(lines: readonly Line[], owners: readonly string[]): Set<string> {
  const callers = new Map<string, string[]>();
  const link = (callee: string, caller: string) => {
    if (!callers.has(callee)) callers.set(callee, []);
    callers.get(callee)?.push(caller);
  };
  lines.forEach((line, index) => {
    const [owner = '', callee] = [owners[index], calleeOf(line)];
    if (callee && !(callee === UNKNOWN_CALLEE && RUNTIME.test(owner))) link(callee, owner);
    const [, alias, target] = /^\s*\.set\s+(\S+?),\s*(\S+)/.exec(line.text) ?? [];
    if (alias && target) link(target, alias);
  });
  const found = new Set([UNKNOWN_CALLEE, ...[...callers.keys()].filter((name) => TURN.test(name))]);
  // The other hooks take one only just after a volatile access.
  for (const name of found)
    for (const caller of callers.get(name) ?? []) if (!caller.startsWith('__tsan_')) found.add(caller);
  return found;
}

/** The last line of each loop, by its first. */
function loopsIn(lines: readonly Line[]): Map<number, number> {
  const [labels, loops] = [new Map<string, number>(), new Map<number, number>()];
  lines.forEach((line, index) => {
    if (line.label) labels.set(line.label, index);
    const head = labels.get(targetOf(line) ?? '');
    if (head !== undefined) loops.set(head, index);
  });
  return loops;
}

export function withLoopTurns(assembly: string): string {
  const lines = readAssembly(assembly);
  const owners = ownersOf(lines);
  const turning = takingTurns(lines, owners);
  const callees = lines.map(calleeOf);
  const output = lines.map(({ text }, index) => (callees[index] === BLOCK_START ? '' : text));
  for (const [head, last] of loopsIn(lines)) {
    if (RUNTIME.test(owners[head] ?? '')) continue;
    const inside = callees.slice(head, last);
    if (!inside.some((callee) => callee && turning.has(callee)) || !inside.includes(BLOCK_START)) continue;
    const end = `.Lgpu_offload_loop${head}`;
    output[head + inside.indexOf(BLOCK_START)] = callAtLoopHead(end);
    output[last] += `\n${end}:`;
  }
  return output.join('\n');
}
