import { expect, it } from 'vitest';
import { cleanly, runScript } from '../support/child.js';
import { onStandIn } from './index.js';

it('a program that starts during an export does not inherit its descriptor', async () => {
  const script = `
    const { execSync } = await import('node:child_process');
    const { readdirSync, readlinkSync } = await import('node:fs');
    const targetOf = (name) => { try { return readlinkSync('/proc/self/fd/' + name); } catch { return ''; } };
    const gpu = await openDevice();
    let hasEnded = false;
    const making = gpu.allocAsync('u8', 1, { shareable: true }).catch(() => (hasEnded = true));
    while (!hasEnded && !readdirSync('/proc/self/fd').some((name) => targetOf(name).includes('exported')))
      await new Promise(setImmediate);
    console.log(hasEnded, String(execSync('ls -l /proc/self/fd')).includes('exported'));
    await making;`;
  expect(await runScript(script, onStandIn())).toEqual(cleanly('false false'));
});
