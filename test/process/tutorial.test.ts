// Follows docs/tutorial.md as a reader does. .ci/package does its first step.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { runNode } from '../support/child.js';

const page = readFileSync(new URL('../../docs/tutorial.md', import.meta.url), 'utf8');
const files = new Map(
  Array.from(page.matchAll(/^```js\n\/\/ (.*?)\n(.*?)^```/gms), (match) => match.slice(1)),
);

// It lies within the package, so that the package's name resolves.
const folder = fileURLToPath(new URL('../../build/tutorial/', import.meta.url));
const env = { GPU_OFFLOAD_DEVICE: process.env.GPU_OFFLOAD_DEVICE?.startsWith('cuda') ? 'cuda' : 'host' };

beforeAll(() => {
  expect(files.size).toBe(page.match(/^```[jt]s/gm).length);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const [name, code] of files) writeFileSync(folder + name, code);
});

it('the first program prints what it says', async () => {
  const promised = Array.from(files.get('first.js').matchAll(/\/\/ => (.*)/g), (match) => match[1]);
  expect(await runNode([`${folder}first.js`], env)).toMatchObject({ code: 0, stdout: promised.join('\n') });
});

it('the service gives the answer that is shown, and stops cleanly', async () => {
  const [, path, answer] = /^curl 'http:\/\/127.0.0.1:8080(.*)'\n# => (.*)/m.exec(page);
  const service = spawn(process.execPath, [`${folder}main.js`], {
    env: { ...process.env, ...env, PORT: '0' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void service.kill('SIGKILL'));
  const ended = once(service, 'exit');
  const [, port] = /Port (\d+)/.exec(await Promise.race([once(service.stdout, 'data'), ended]));
  const response = await fetch(`http://127.0.0.1:${port}${path}`);
  expect(await response.text()).toBe(answer);
  service.kill('SIGTERM');
  expect(await ended).toEqual([0, null]);
});

it('its tests pass', async () => {
  const { code, stdout } = await runNode(['--test', '--test-reporter=tap', `${folder}service.test.js`]);
  expect(stdout).toContain('# pass 3');
  expect(code).toBe(0);
});
