// Many holders of shared memory, and holders that are killed at random. The figures for a GPU's memory cover the whole
// card, so they are checked only with GPU_OFFLOAD_TEST_WHOLE_GPU=1.

import { createHash } from 'node:crypto';
import { mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { canShare, isFound, isGpu, openHere, startParty } from '../sharing/parties.js';
import { MiB } from '../support/values.js';

const ROUNDS = Number(process.env.GPU_OFFLOAD_TEST_KILLS ?? 4);
const SEED = Number(process.env.GPU_OFFLOAD_TEST_SEED ?? 1);
const hasWholeGpu = isGpu && process.env.GPU_OFFLOAD_TEST_WHOLE_GPU === '1';
/** A context keeps a little for the streams that it has had. This is half of the smallest buffer here. */
const SLACK_MIB = 128;
const PATIENTLY = { timeout: 20_000, interval: 10 };

async function observer() {
  const gpu = await openHere();
  const usedMiB = () => (gpu.memory().total - gpu.memory().free) / MiB;
  return { gpu, usedMiB };
}

describe.skipIf(!canShare)('shared memory', () => {
  it.runIf(hasWholeGpu)('of 4 GiB is held once by four workers and four processes', async () => {
    const { usedMiB } = await observer();
    const alone = usedMiB();
    const kinds = ['process', ...Array(4).fill('worker'), ...Array(4).fill('process')];
    const [exporter, ...holders] = await Promise.all(kinds.map((kind) => startParty(kind)));
    const opened = usedMiB();
    const token = await exporter.share(2 ** 30, 7);
    const shared = usedMiB();
    await Promise.all(holders.map((holder) => holder.attach(token)));
    const attached = usedMiB();
    await exporter.kill();
    for (const holder of holders) expect(await holder.values()).toEqual([7]);
    await Promise.all(holders.map((holder) => holder.kill()));
    console.log('MiB in use:', { alone, opened, shared, attached, ended: usedMiB() });
    expect(shared - opened).toBeGreaterThanOrEqual(4096);
    expect(attached - shared).toBeLessThanOrEqual(2 * holders.length);
    await expect.poll(() => usedMiB() - alone, PATIENTLY).toBeLessThan(SLACK_MIB);
  });

  it(`leaks nothing in ${ROUNDS} rounds of random kills`, { timeout: 120_000 + 2000 * ROUNDS }, async () => {
    const { gpu, usedMiB } = await observer();
    const length = ((isGpu ? 256 : 1) * MiB) / 4;
    const TMPDIR = mkdtempSync(join(process.env.GPU_OFFLOAD_CACHE_DIR, 'sharing-'));
    let state = SEED;
    const below = (bound) => {
      state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
      return Math.floor((state / 2 ** 32) * bound);
    };
    // The driver makes one context at a time for the whole machine, so processes are slow to replace there.
    const start = () => startParty(below(isGpu ? 4 : 2) === 0 ? 'process' : 'worker', { TMPDIR });

    // It takes part in every round, and is never killed. A first use opens descriptors that stay.
    const [survivor, first] = await Promise.all([startParty('process'), startParty('worker')]);
    await survivor.attach(await first.share(length, 0));
    await Promise.all([survivor.values(), first.values()]);
    await Promise.all([survivor.letGo(), first.letGo().then(first.kill)]);
    await sleep(300);
    const holdings = async () => [
      await survivor.call((own) => own.holdings()),
      readdirSync('/proc/self/fd').length,
      readFileSync('/proc/self/maps', 'latin1').includes('memfd:gpu-offload'),
    ];
    const before = { holdings: await holdings(), usedMiB: usedMiB() };

    // Starting takes far longer than a round, so some are always on their way.
    const coming = Array.from({ length: isGpu ? 8 : 2 }, start);
    const [tokens, kills] = [[], { process: 0, worker: 0 }];
    const end = async (party, isKilled, round) => {
      if (!isKilled) {
        expect(await party.values()).toEqual([round]);
        await party.letGo();
        coming.unshift(party);
        return;
      }
      kills[party.kind]++;
      if (round < ROUNDS) coming.push(start());
      await party.kill();
    };
    for (let round = 1; round <= ROUNDS; round++) {
      const parties = await Promise.all(coming.splice(0, 2));
      const token = await parties[0].share(length, round);
      await parties[1].attach(token);
      tokens.push(token);
      const [victim, other] = below(2) ? parties : parties.toReversed();
      // The victim may be in the middle of answering.
      const delay = below(3);
      await Promise.all([survivor.attach(token), sleep(delay).then(() => end(victim, true, round))]);
      expect(await survivor.values()).toEqual([round]);
      await survivor.letGo();
      await end(other, below(4) === 0, round);
    }
    await Promise.all(coming.map(async (party) => (await party).kill()));

    for (const token of tokens) await expect.poll(() => isFound(gpu, token), PATIENTLY).toBe(false);
    await gpu.trim();
    await expect.poll(holdings, PATIENTLY).toEqual(before.holdings);
    const sockets = readFileSync('/proc/net/unix', 'latin1');
    const names = tokens.map(({ secret }) => createHash('sha256').update(secret).digest('hex'));
    expect([...names.filter((name) => sockets.includes(name)), ...readdirSync(TMPDIR)]).toEqual([]);
    if (hasWholeGpu) await expect.poll(() => usedMiB() - before.usedMiB, PATIENTLY).toBeLessThan(SLACK_MIB);
    if (hasWholeGpu)
      console.log('Killed:', kills, 'MiB in use, before and after:', before.usedMiB, usedMiB());
  });
});
