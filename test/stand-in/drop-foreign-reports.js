// Copies a log from stdin to stdout, without the ThreadSanitizer reports that are not about our code.
//
// Node and the drivers are not instrumented, so what they order with atomics seems to race, in whichever of
// their functions a run happens to meet. A suppression cannot tell who made an access from who was calling.
import { text } from 'node:stream/consumers';

const REPORT = /^={18}\nWARNING: ThreadSanitizer: .*?^={18}\n/gms;
const TALLY = /^ThreadSanitizer: reported \d+ warnings\n/gm;
/** Every frame ends with its module. The second is the stand-in driver. */
const OUR_FRAME = /[(/](?:gpu_offload\.node|libcuda\.so\.1)\+0x/;
/** These act for their callers. */
const RUNTIME_FRAME = /[(/]lib(?:tsan|stdc\+\+|c)\.so[.\d]*\+0x/;
/** Concurrent compiles share nothing of ours, only the compiler's own lazy globals. */
const COMPILER_FRAME = /[(/]lib(?:LLVM|clang-cpp|nvrtc)[^/]*\+0x/;
/** libuv closes files by a raw system call, so whoever gets the same descriptor next seems to race with it. */
const LIBUV_DESCRIPTOR = /^ {2}Location is file descriptor .*\n.*\n {4}#1 uv_/m;

const makerOf = (access) => access.match(/^ {4}#\d+ .*/gm)?.find((frame) => !RUNTIME_FRAME.test(frame)) ?? '';

/** A race is ours if we made one of the accesses, or called what made each of them. */
function isOurs(report) {
  if (!report.includes('ThreadSanitizer: data race')) return OUR_FRAME.test(report);
  const accesses = report.split('\n\n', 2);
  const makers = accesses.map(makerOf);
  if (LIBUV_DESCRIPTOR.test(report) || makers.every((frame) => COMPILER_FRAME.test(frame))) return false;
  return makers.some((frame) => OUR_FRAME.test(frame)) || accesses.every((access) => OUR_FRAME.test(access));
}

const log = await text(process.stdin);
process.stdout.write(log.replace(REPORT, (report) => (isOurs(report) ? report : '')).replace(TALLY, ''));
