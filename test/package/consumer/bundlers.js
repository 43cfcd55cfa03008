// Bundles a small app in each way, and runs it beside the installed package and away from it. Argument: the checkout.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { renameSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';

const tool = createRequire(`${process.env.JS_TOOLS}/`);
const esbuild = createRequire(`${process.argv[2]}/`)('esbuild');
const OURS = /^gpu-offload(\/|$)/;

const BODY = `openDevice('host').then((gpu) => arrays(gpu).arange(7).sum().item()).then(console.log);`;
writeFileSync(
  'app.mjs',
  `import { openDevice } from 'gpu-offload'; import { arrays } from 'gpu-offload/array'; ${BODY}`,
);
writeFileSync(
  'app.cjs',
  `const { openDevice } = require('gpu-offload'), { arrays } = require('gpu-offload/array'); ${BODY}`,
);

const BUNDLERS = {
  esbuild: ({ input, file, format, isExternal }) =>
    esbuild.build({
      entryPoints: [input],
      outfile: file,
      format,
      bundle: true,
      platform: 'node',
      external: isExternal ? ['gpu-offload'] : [],
      logLevel: 'error',
    }),
  webpack: ({ input, file, format, isExternal }) =>
    new Promise((done, fail) => {
      const module = format === 'esm';
      const config = {
        mode: 'production',
        target: 'node20',
        entry: resolve(input),
        output: { path: process.cwd(), filename: file, module },
        experiments: { outputModule: module },
        optimization: { minimize: false },
        externalsType: module ? 'module' : 'commonjs',
        externals: isExternal ? [OURS] : [],
      };
      tool('webpack')(config, (error, stats) =>
        error || stats.hasErrors() ? fail(error ?? stats.toString()) : done(),
      );
    }),
  async rollup({ input, file, format, isExternal }) {
    const plugins = [tool('@rollup/plugin-node-resolve')(), tool('@rollup/plugin-commonjs')()];
    const bundle = await tool('rollup').rollup({
      input,
      plugins,
      external: isExternal ? OURS : [],
      logLevel: 'silent',
    });
    await bundle.write({ file, format });
  },
};

const CASES = [
  { input: 'app.mjs', format: 'esm', isExternal: true, runs: true },
  { input: 'app.cjs', format: 'cjs', isExternal: true, runs: true },
  { input: 'app.mjs', format: 'esm', runs: true },
  { input: 'app.mjs', format: 'cjs', runs: true },
  { input: 'app.cjs', format: 'esm', runs: false },
  { input: 'app.cjs', format: 'cjs', runs: false },
];

function check(file, runs) {
  const { status, stdout, stderr } = spawnSync(process.execPath, [file], { encoding: 'utf8' });
  if (runs) assert.equal(stdout, '21\n', `${file}: ${stderr}`);
  else assert.ok(status === 1 && /^Error: .* as external/m.test(stderr), `${file}: ${stderr}`);
}

const whole = [];
for (const [name, bundle] of Object.entries(BUNDLERS)) {
  for (const [index, each] of CASES.entries()) {
    const file = `bundled/${name}-${index}.${each.format === 'esm' ? 'mjs' : 'cjs'}`;
    await bundle({ ...each, file });
    check(file, each.runs);
    if (!each.isExternal) whole.push(file);
  }
}

renameSync('node_modules/gpu-offload', 'node_modules/away');
try {
  for (const file of whole) check(file, false);
} finally {
  renameSync('node_modules/away', 'node_modules/gpu-offload');
}
