import { loadImage, serveHostCalls } from 'gpu-offload/omp';
import { beforeEach, describe, expect, it } from 'vitest';
import { defineHostCallKernels } from '../host-calls/mock-kernels.js';
import { KERNELS } from '../host-calls/set-up.js';
import { MAKERS } from '../support/operations.js';
import { ALWAYS, CAPTURE, crossWithStates, later, NEVER, now } from '../support/states.js';
import { backend, loseDevice, target } from '../support/target.js';
import { imageFile } from './images.js';
import { defineStandIns } from './stand-ins.js';

const ALONE = { numTeams: 1 };

describe.skipIf(backend !== 'cuda').for(['clang-15', 'gcc-12'])(
  'every operation of gpu-offload/omp, with an image from %s,',
  { timeout: 300_000 },
  (compiler) => {
    let url: URL;
    beforeEach((context) => {
      url = imageFile(context, compiler, 'regions');
    });

    it('an image and its regions cannot be cloned', async () => {
      const image = await loadImage(await target().open(), url);
      for (const handle of [image, image.region('census', ['i32*'])])
        expect(() => structuredClone(handle)).toThrow('cannot go to another thread');
    });

    crossWithStates({
      listed: [
        later('loadImage', NEVER, ({ gpu }) => loadImage(gpu, url)),
        now('image.regions', ALWAYS, ({ image }) => image.regions),
        now('image.log', ALWAYS, ({ image }) => image.log),
        now('image.fromCache', ALWAYS, ({ image }) => image.fromCache),
        now('image.region', NEVER, ({ image }) => image.region('census', ['i32*'])),
        now('image.global', CAPTURE, ({ image }) => image.global('counter', 'i32')),
        now('image.dispose', ALWAYS, ({ image }) => image.dispose()),
        now('region.info', ALWAYS, ({ region }) => region.info),
        now('region.attributes', ALWAYS, ({ region }) => region.attributes),
        now('region.parameters', ALWAYS, ({ region }) => region.parameters),
        now('region.geometry', ALWAYS, ({ region }) => region.geometry(ALONE)),
        later('region.run', NEVER, ({ region, buffer, stream }) => region.run({ ...ALONE, stream }, buffer)),
        later('region.run array', NEVER, ({ region, array }) => region.run(ALONE, array)),
        later('serveHostCalls', NEVER, ({ module }) => serveHostCalls(module, {})),
        now('calls.dispose', ALWAYS, ({ calls }) => calls.dispose()),
      ],
      makers: {
        array: MAKERS.array,
        buffer: MAKERS.buffer,
        stream: MAKERS.stream,
        async image({ gpu, mock }) {
          const image = await loadImage(gpu, url, { env: {} });
          if (mock) defineStandIns(mock, compiler, image.regions);
          return image;
        },
        region: ({ image }) => image.region('census', ['i32*']),
        module: ({ gpu }) => gpu.compile(KERNELS),
        calls: ({ module }) => serveHostCalls(module, {}),
      },
      classes: ['image', 'region'],
      disposable: ['buffer', 'stream', 'image', 'module', 'calls'],
      async open(options) {
        const { mock, open } = target();
        if (mock) defineHostCallKernels(mock);
        return { mock, gpu: await open(options) };
      },
      lose: loseDevice,
    });
  },
);
