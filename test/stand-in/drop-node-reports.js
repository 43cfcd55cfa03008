// Copies a log from stdin to stdout, without the ThreadSanitizer reports that are about Node alone.
//
// Node is not instrumented, so what it orders with atomics seems to race, in whichever of its functions a run
// happens to meet. No suppression can say "only Node", since the addon's stacks end in Node too.
import { text } from 'node:stream/consumers';

const REPORT = /^={18}\nWARNING: ThreadSanitizer: .*?^={18}\n/gms;
const TALLY = /^ThreadSanitizer: reported \d+ warnings\n/gm;
/** Every frame ends with its module. The second is the stand-in driver. */
const OUR_FRAME = /\((?:.*\/)?(?:gpu_offload\.node|libcuda\.so\.1)\+0x/;

const log = await text(process.stdin);
process.stdout.write(
  log.replace(REPORT, (report) => (OUR_FRAME.test(report) ? report : '')).replace(TALLY, ''),
);
