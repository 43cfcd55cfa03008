// How a rank gets its link to the hub. Rank 0 listens only until all have come.

import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, createServer, isIPv6, type Socket } from 'node:net';
import { networkInterfaces } from 'node:os';
import { clearTimeout, setTimeout } from 'node:timers';
import { setTimeout as sleep } from 'node:timers/promises';
import { wrongType } from '../base/check.js';
import { ignore } from '../base/cleanup.js';
import type { NetworkInterface } from '../base/collective.js';
import { OffloadError } from '../base/errors.js';
import { Hub } from './hub.js';
import type { Address } from './launchers.js';
import { type Hello, type Link, linkOver, linkPair, type Message } from './link.js';

const FIRST_RETRY_MS = 10;
const LONGEST_RETRY_MS = 250;
const LOOPBACK = '127.0.0.1';

export interface Meeting {
  readonly link: Link;
  /** This machine's side of it. */
  readonly localAddress: string;
}

export const groupError = (reason: string, cause?: unknown): OffloadError =>
  new OffloadError('GROUP_FAILED', `The group has failed: ${reason}`, { cause });

const format = ({ host, port }: Address) => (isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`);

export function parseAddress(text: unknown): Address {
  const match = typeof text === 'string' ? /^(?:\[([^\s\]]+)\]|([\w.-]+)):(\d{1,5})$/.exec(text) : null;
  const port = Number(match?.[3]);
  if (!match || port < 1 || port > 65_535)
    throw wrongType('address', 'written host:port, with a port from 1 to 65535', text);
  return { host: (match[1] ?? match[2]) as string, port, job: '' };
}

/** Every rank takes IPv4 if the name has both kinds. */
async function resolve(address: Address): Promise<Address> {
  const found = await lookup(address.host, { all: true }).catch((error) => {
    throw groupError(`${address.host} cannot be looked up (${error.code})`, error);
  });
  const host = ((found.find(({ family }) => family === 4) ?? found[0]) as { address: string }).address;
  if (/^(?:[0:]*:ffff:)?[0.:]+$/i.test(host))
    throw wrongType('address', "that of one of rank 0's interfaces", format(address));
  return { ...address, host };
}

/** NCCL has no use for IPv6's loopback address, and takes IPv4's. */
export function interfaceOf(localAddress: string): NetworkInterface {
  const bare = localAddress.replace(/^::ffff:(?=\d+\.)|%.*/, '');
  const wanted = /^127\.|^::1$/.test(bare) ? LOOPBACK : bare;
  for (const [name, addresses] of Object.entries(networkInterfaces()))
    if (addresses?.some(({ address }) => address === wanted)) return { name, isIPv6: isIPv6(wanted) };
  throw groupError(`no interface of this machine has the address ${localAddress}`);
}

function checkSeated(answer: Message): void {
  if (answer.type !== 'seated') throw groupError((answer as { reason: string }).reason);
}

async function enter(hub: Hub, hello: Hello, localAddress: string): Promise<Meeting> {
  const [link, hubsEnd] = linkPair();
  hub.admit(hubsEnd, hello);
  checkSeated(await link.next());
  return { link, localAddress };
}

let hubOfThread: Hub | undefined;

export function meetInThread(hello: Hello): Promise<Meeting> {
  hubOfThread ??= new Hub(hello, 0, () => {
    hubOfThread = undefined;
  });
  return enter(hubOfThread, hello, LOOPBACK);
}

async function listenAt(address: Address, hello: Hello, timeout: number): Promise<Meeting> {
  const strangers = new Set<Socket>();
  const server = createServer(async (socket) => {
    strangers.add(socket);
    socket.on('close', () => strangers.delete(socket));
    const link = linkOver(socket);
    const first = await link.next();
    strangers.delete(socket);
    // What follows a refusal must not pile up.
    if (!hub.admit(link, first)) link.listen(ignore);
  });
  const hub = new Hub(hello, timeout, () => {
    server.close();
    for (const socket of strangers) socket.destroy();
  });
  // A worker of `cluster` would otherwise share the primary's socket.
  server.listen({ host: address.host, port: address.port, exclusive: true, backlog: hello.size + 512 });
  await once(server, 'listening').catch((error) => {
    throw groupError(`rank 0 cannot listen at ${format(address)} (${error.code})`, error);
  });
  server.on('error', ignore);
  return enter(hub, hello, address.host);
}

/** Gives what went wrong if another try may do better. */
async function knock(
  address: Address,
  hello: Hello,
  timeLeft: number,
  signal: AbortSignal,
): Promise<Meeting | string> {
  const socket = connect(address);
  const link = linkOver(socket);
  let problem = 'no answer';
  const giveUp = () => socket.destroy();
  const timer = setTimeout(giveUp, timeLeft);
  signal.addEventListener('abort', giveUp);
  socket.on('error', (error: NodeJS.ErrnoException) => {
    problem = error.code ?? error.message;
  });
  link.send(hello);
  const answer = await link.next();
  clearTimeout(timer);
  signal.removeEventListener('abort', giveUp);
  if (answer.type === 'seated') return { link, localAddress: socket.localAddress as string };
  socket.destroy();
  if (answer.type === 'failed') throw groupError(answer.reason);
  // A socket that is given the very port that it calls gets its own hello.
  if (answer.type === 'closed' || answer.type === 'hello') return problem;
  throw groupError(`what listens at ${format(address)} is not a rank 0 of this version`);
}

export async function meetAt(
  given: Address,
  hello: Hello,
  timeout: number,
  signal: AbortSignal,
): Promise<Meeting> {
  const deadline = performance.now() + timeout;
  const address = await resolve(given);
  if (hello.rank === 0) return listenAt(address, hello, timeout);
  for (let pause = FIRST_RETRY_MS; ; pause = Math.min(2 * pause, LONGEST_RETRY_MS)) {
    signal.throwIfAborted();
    const outcome = await knock(address, hello, Math.max(1, deadline - performance.now()), signal);
    if (typeof outcome !== 'string') return outcome;
    const timeLeft = deadline - performance.now();
    await sleep(Math.max(0, Math.min(pause, timeLeft)));
    if (timeLeft <= pause)
      throw groupError(`rank 0 did not come to ${format(address)} within ${timeout} ms (${outcome})`);
  }
}
