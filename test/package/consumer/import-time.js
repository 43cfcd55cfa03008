// The least processor time of several processes, which the machine's load hardly changes.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';

const SOURCE = `
  const before = process.cpuUsage();
  await import('gpu-offload');
  const { user, system } = process.cpuUsage(before);
  process.stdout.write(String((user + system) / 1000));`;

const measure = () => Number(execFileSync(process.execPath, ['--input-type=module', '-e', SOURCE]));
const milliseconds = Math.min(...Array.from({ length: 9 }, measure));
console.log(`${milliseconds.toFixed(1)} ms`);
assert.ok(milliseconds < 25);
