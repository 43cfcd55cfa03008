import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, it } from 'vitest';

const program = fileURLToPath(new URL('drop-node-reports.js', import.meta.url));
const filtered = (input) => execFileSync(process.execPath, [program], { input, encoding: 'utf8' });

const race = (frame) => `==================
WARNING: ThreadSanitizer: data race (pid=1)
  Atomic read of size 1 at 0x00000566ea48 by thread T17:
    #0 pthread_mutex_lock sanitizer_common_interceptors.inc:4324 (libtsan.so+0x59bbf)
    #1 cppgc::internal::HeapBase::Terminate() <null> (node+0x184aa23)

  Previous write of size 1 at 0x00000566ea48 by thread T16:
    #0 pthread_mutex_init tsan_interceptors_posix.cpp:1295 (libtsan.so+0x50468)
    #1 ${frame}

SUMMARY: ThreadSanitizer: data race (/usr/bin/node+0x184aa23) in cppgc::internal::HeapBase::Terminate()
==================
`;

const NODES = race('v8::base::CallOnceImpl(std::atomic<unsigned char>*) <null> (node+0x215023c)');
const TALLY = 'ThreadSanitizer: reported 3 warnings\n';

it('drops races within Node, and keeps what the program printed', () => {
  expect(filtered(`${NODES}done\n${NODES}${TALLY}`)).toBe('done\n');
});

it.each([
  'offload::Mailbox::Close() mailbox.cpp:62 (gpu_offload.node+0x4f2a1)',
  '<null> <null> (/a folder/gpu_offload.node+0x4f2a1)',
  'cuStreamQuery streams.cpp:40 (libcuda.so.1+0x9c10)',
])('keeps a race that has the frame %s', (frame) => {
  expect(filtered(`${NODES}${race(frame)}${NODES}done\n${TALLY}`)).toBe(`${race(frame)}done\n`);
});

it.each([
  'ThreadSanitizer:DEADLYSIGNAL\n==1==ERROR: ThreadSanitizer: SEGV on unknown address\n',
  'FATAL: ThreadSanitizer: unexpected memory mapping\n',
  '==1==ERROR: AddressSanitizer: heap-use-after-free\n',
  NODES.slice(0, 200),
])('keeps a fatal error, and a report that is cut short: %#', (log) => {
  expect(filtered(log)).toBe(log);
});
