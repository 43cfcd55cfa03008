// Blocks of TypeScript and JavaScript.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { vi } from 'vitest';
import { launchedAddress } from '../../lib/distributed/launchers.js';
import { runNode } from '../support/child.js';
import { root } from './blocks.js';
import { printedBy } from './process.js';

const isTest = ({ code }) => code.includes("from 'vitest'");
const isLaunched = ({ needs }) => needs.includes('a launcher');
const stemOf = (block) => `${block.name}${isTest(block) ? '.test' : ''}`;

function asModule(block, scope) {
  // Each rank would need a GPU of its own.
  const code = isLaunched(block) ? block.code.replace('`cuda:', '`host:') : block.code;
  // The block lets a sample declare a name that the scope also has.
  return /^import /m.test(code) ? code : `import { ${scope} } from './scope.js';\n{\n${code}}\n`;
}

export function compileScripts(blocks, scope, folder) {
  for (const block of blocks) writeFileSync(join(folder, `${stemOf(block)}.ts`), asModule(block, scope));
  const compilerOptions = { target: 'ES2022', module: 'NodeNext', types: ['node'], skipLibCheck: true };
  const vitest = { test: { testTimeout: 50_000, server: { deps: { external: ['/dist/'] } } } };
  writeFileSync(
    join(folder, 'tsconfig.json'),
    JSON.stringify({ compilerOptions: { ...compilerOptions, strict: true } }),
  );
  writeFileSync(join(folder, 'vitest.config.js'), `export default ${JSON.stringify(vitest)};`);
  return runNode(['node_modules/typescript/bin/tsc', '-p', folder]);
}

/** torchrun's variables for two ranks, whose meeting point is a loopback port that this test has just had. */
function newJob() {
  return vi.waitFor(async () => {
    const job = {
      WORLD_SIZE: '2',
      LOCAL_RANK: '0',
      MASTER_ADDR: '127.0.0.1',
      TORCHELASTIC_RUN_ID: randomUUID(),
    };
    const { host, port } = launchedAddress({ ...process.env, ...job, RANK: '0' });
    const server = createServer().listen(port, host);
    await once(server, 'listening');
    await once(server.close(), 'close');
    return job;
  });
}

export async function runScript(block, { built }) {
  const runner = isTest(block) ? [join(root, 'node_modules/vitest/vitest.mjs'), 'run'] : [];
  const run = (env = {}) => printedBy(process.execPath, [...runner, `${stemOf(block)}.js`], built, env);
  if (!isLaunched(block)) return run();
  const job = await newJob();
  return (await Promise.all(['0', '1'].map((RANK) => run({ ...job, RANK })))).join('');
}
