// Follows docs/tutorial.md as a reader does. .ci/package does its first step.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, it, onTestFinished } from 'vitest';
import { blocksIn, device, expectPrinted } from '../manual/blocks.js';
import { expectRunByPackage, runCommands } from '../manual/shell.js';
import { runNode } from '../support/child.js';

const [install, ...blocks] = blocksIn('docs/tutorial.md');
const files = blocks.filter(({ fileName }) => fileName);
const [query, ...others] = blocks.filter(({ fileName }) => !fileName);

// It lies within the package, so that the package's name resolves.
const folder = fileURLToPath(new URL('../../build/tutorial/', import.meta.url));
const env = { GPU_OFFLOAD_DEVICE: device };

beforeAll(() => {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  for (const { fileName, code } of files) writeFileSync(folder + fileName, code);
});

it('has no block that is left out here', () => {
  expectRunByPackage(install);
  expect(files.map(({ fileName }) => fileName).join(' ')).toBe(
    'first.js stores.js service.js main.js service.test.js',
  );
  expect(others).toEqual([]);
});

it('the first program prints what it says', async () => {
  const [{ promised }] = files;
  expect(await runNode([`${folder}first.js`], env)).toMatchObject({ code: 0, stdout: promised.join('\n') });
});

it('the service gives the answer that is shown, and stops cleanly', async ({ skip }) => {
  const service = spawn(process.execPath, [`${folder}main.js`], {
    env: { ...process.env, ...env, PORT: '0' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void service.kill('SIGKILL'));
  const ended = once(service, 'exit');
  const [, port] = /Port (\d+)/.exec(await Promise.race([once(service.stdout, 'data'), ended]));
  expect(query.code).toContain('127.0.0.1:8080/');
  const commands = `export no_proxy=127.0.0.1\n${query.code.replaceAll(':8080/', `:${port}/`)}`;
  expectPrinted(query, await runCommands(commands, { folder, skip }));
  service.kill('SIGTERM');
  expect(await ended).toEqual([0, null]);
});

it('its tests pass', async () => {
  const { code, stdout } = await runNode(['--test', '--test-reporter=tap', `${folder}service.test.js`]);
  expect(stdout).toContain('# pass 3');
  expect(code).toBe(0);
});
