import { expect, it } from 'vitest';
import { prepareSource, withSourceText } from '../../lib/backends/opencl/source.js';

it("a log that ignores #line, as NVIDIA's does, gets the user's files and lines", async () => {
  const source = await prepareSource({
    source: '#include "a.h"\nfirst\n#line 7 "body"\n\nsecond',
    defines: { N: '1' },
    headers: { 'a.h': '\nthird' },
    includePaths: [],
    flags: [],
    kernels: [],
  });
  const log = await withSourceText(source, async ({ text, mendLog }) => {
    const at = (word) => `<kernel>:${text.split('\n').indexOf(word) + 1}:1: error`;
    const header = /#include "(.*)"/.exec(text)[1];
    return mendLog([at('first'), at('second'), `${header}:3:1: error`, 'cl_kernel.h:5:1: note'].join('\n'));
  });
  expect(log.split('\n')).toEqual([
    'source.cl:2:1: error',
    'body:8:1: error',
    expect.stringMatching(/a\.h:2:1: error$/),
    'cl_kernel.h:5:1: note',
  ]);
});
