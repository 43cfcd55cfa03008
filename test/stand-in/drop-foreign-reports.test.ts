import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

const program = fileURLToPath(new URL('drop-foreign-reports.js', import.meta.url));
const filtered = (input) => execFileSync(process.execPath, [program], { input, encoding: 'utf8' });

const TSAN = 'memcpy sanitizer_common_interceptors.inc:827 (libtsan.so+0x5dda6)';
const STRING = 'std::string::append(char const*) <null> (libstdc++.so+0x14a2f1)';
const NODE = 'cppgc::internal::HeapBase::Terminate() <null> (node+0x184aa23)';
const LIBUV = 'uv__fs_open ../deps/uv/src/unix/fs.c:386 (node+0x18b03cb)';
const POCL = '<null> <null> (libpocl.so.2+0x43d7)';
const LLVM = 'llvm::opt::OptTable::ParseOneArg() <null> (libLLVM-15.so.1+0x28518ec)';
const ADDON = 'offload::Mailbox::Close() mailbox.cpp:62 (gpu_offload.node+0x4f2a1)';
const STAND_IN = '<null> <null> (/a folder/libcuda.so.1+0x9c10)';
const FORGOTTEN = [];

const stack = (frames) =>
  frames.map((frame, depth) => `    #${depth} ${frame}`).join('\n') || '    [failed to restore the stack]';

const report = (
  first,
  second,
  { kind = 'data race', location = 'heap block', origin = [TSAN, ADDON] } = {},
) =>
  `==================
WARNING: ThreadSanitizer: ${kind} (pid=1)
  Read of size 1 at 0x00000566ea48 by thread T17:
${stack(first)}

  Previous write of size 1 at 0x00000566ea48 by thread T16:
${stack(second)}

  Location is ${location} created by thread T16 at:
${stack(origin)}

SUMMARY: ThreadSanitizer: ${kind}
==================
`;

const descriptorFrom = (frame) => ({ location: 'file descriptor 50', origin: [TSAN, frame] });
const NODES = report([TSAN, NODE], [TSAN, NODE]);
const TALLY = 'ThreadSanitizer: reported 3 warnings\n';

it.each([
  ['within Node', NODES],
  ["between a driver's call and its own thread", report([TSAN, POCL, ADDON], [TSAN, POCL])],
  ["between a driver's call and a forgotten stack", report([TSAN, POCL, ADDON], FORGOTTEN)],
  ['between two compiles', report([TSAN, LLVM, ADDON], [TSAN, LLVM, ADDON])],
  ['on a descriptor that libuv had', report([TSAN, ADDON], FORGOTTEN, descriptorFrom(LIBUV))],
  ["of Node's locks", report([TSAN, NODE], [TSAN, NODE], { kind: 'lock-order-inversion', origin: [NODE] })],
])('drops a report %s, and keeps what the program printed', (_, foreign) => {
  expect(filtered(`${foreign}done\n${foreign}${TALLY}`)).toBe('done\n');
});

it.each([
  ['within the addon', report([ADDON, NODE], [ADDON])],
  ['between the addon and Node', report([TSAN, NODE], [TSAN, STRING, ADDON])],
  ['between the addon and a compile', report([TSAN, LLVM, ADDON], [TSAN, ADDON])],
  ['between the stand-in and a forgotten stack', report([STAND_IN], FORGOTTEN)],
  ["between two of the addon's calls to a driver", report([TSAN, POCL, ADDON], [TSAN, POCL, ADDON])],
  ["on the addon's descriptor", report([TSAN, ADDON], FORGOTTEN, descriptorFrom(ADDON))],
  ['of freed memory', report([TSAN, POCL, ADDON], [TSAN, POCL], { kind: 'heap-use-after-free' })],
])('keeps a report %s', (_, ours) => {
  expect(filtered(`${NODES}${ours}${NODES}done\n${TALLY}`)).toBe(`${ours}done\n`);
});

it.each([
  'ThreadSanitizer:DEADLYSIGNAL\n==1==ERROR: ThreadSanitizer: SEGV on unknown address\n',
  'FATAL: ThreadSanitizer: unexpected memory mapping\n',
  '==1==ERROR: AddressSanitizer: heap-use-after-free\n',
  NODES.slice(0, 200),
])('keeps a fatal error, and a report that is cut short: %#', (log) => {
  expect(filtered(log)).toBe(log);
});
