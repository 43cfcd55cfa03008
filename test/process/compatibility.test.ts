// What users wrote and built with a release, against the built package. Some of these programs load the version 1
// bundle, and test/cli/devices.test.ts runs each of its kernels.

import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { VERSION_1 } from '../cli/helpers.js';
import { testSamples } from '../manual/samples.js';

describe('the programs in the released manual, and the version 1 bundle, work unchanged', () => {
  testSamples({
    pages: ['test/fixtures/manual-0.1.0/samples.md'],
    files: 'test/fixtures/manual-0.1.0',
    scope: 'listDevices, OffloadError, openDevice, output, gpu, module, saxpy, n, x, y, signal',
    output: 'build/released-samples',
  });

  it('the bundle has not been rebuilt since its release', () => {
    expect(createHash('sha256').update(VERSION_1).digest('hex')).toBe(
      '810f40f4621296f5430adb17fc7f089c1eb5295bc565d0fb6df77befd43097fe',
    );
  });
});
