// The messages between a rank and its group's hub, and the two kinds of link that carry them.

import type { Socket } from 'node:net';
import { setTimeout } from 'node:timers';
import { ignore } from '../base/cleanup.js';
import { Fifo } from '../base/fifo.js';

export interface Hello {
  readonly type: 'hello';
  readonly rank: number;
  readonly size: number;
  readonly job: string;
  /** Set if the data goes by NCCL. No two ranks may have the same. */
  readonly gpu?: string | undefined;
}

/** A rank's earlier work has ended, and it can do its part of an operation. */
export interface Ready {
  readonly type: 'ready';
  readonly key: string;
  /** All that the ranks must agree on, in words. */
  readonly what: string;
  /** The sender and the receiver of a message. Every rank takes part in anything else. */
  readonly pair?: readonly [from: number, to: number] | undefined;
}

export type Message =
  | Hello
  | Ready
  | { readonly type: 'seated' | 'leave' }
  | { readonly type: 'go' | 'done' | 'commit' | 'late'; readonly key: string }
  /** At this rank, one operation cannot be ready until another has ended. */
  | { readonly type: 'behind'; readonly key: string; readonly earlier: string }
  /** The rank is the receiver on the way to the hub, and the sender on the way from it. */
  | { readonly type: 'data'; readonly rank: number; readonly bytes: Uint8Array }
  | { readonly type: 'failed'; readonly reason: string }
  /** Not sent: a link's last message. It is `garbled` if the other end is not of this protocol. */
  | { readonly type: 'closed' | 'garbled' };

/** Messages arrive in order, and wait for a listener. A link never keeps Node alive. */
export class Link {
  readonly send: (message: Message) => void;
  readonly close: () => void;
  readonly #inbox = new Fifo<Message>();
  #listener: ((message: Message) => void) | undefined;

  constructor(send: Link['send'], close: Link['close']) {
    this.send = send;
    this.close = close;
  }

  deliver(message: Message): void {
    this.#inbox.push(message);
    this.listen(this.#listener);
  }

  listen(listener: ((message: Message) => void) | undefined): void {
    this.#listener = listener;
    while (this.#listener && this.#inbox.first) this.#listener(this.#inbox.shift() as Message);
  }

  /** Takes one message, in place of any listener. */
  next(): Promise<Message> {
    return new Promise((resolve) =>
      this.listen((message) => {
        this.#listener = undefined;
        resolve(message);
      }),
    );
  }
}

/** The two ends of a link within this thread. */
export function linkPair(): [Link, Link] {
  const endFacing = (other: 0 | 1) => {
    const send = (message: Message) => queueMicrotask(() => ends[other].deliver(message));
    return new Link(send, () => send({ type: 'closed' }));
  };
  const ends: [Link, Link] = [endFacing(1), endFacing(0)];
  return ends;
}

// A frame is this mark, which ends with the protocol's version, the lengths of some JSON and of some bytes, and those.
const MARK = Buffer.from('gpuo-gr1');
const HEADER_BYTES = MARK.length + 8;
const MOST_TEXT_BYTES = 2 ** 16;
export const MOST_DATA_BYTES = 2 ** 17;
/** How long the other end has to read the last messages. Destroying a socket at once could discard them. */
const LINGER_MS = 5000;

function frameOf(message: Message): Buffer {
  const bytes = message.type === 'data' ? message.bytes : new Uint8Array();
  const text = Buffer.from(JSON.stringify({ ...message, bytes: undefined }));
  const lengths = Buffer.alloc(8);
  lengths.writeUInt32LE(text.length, 0);
  lengths.writeUInt32LE(bytes.length, 4);
  return Buffer.concat([MARK, lengths, text, bytes]);
}

/** The first message and its size, or undefined if it has yet to arrive whole. It throws for anything but a frame. */
function firstIn(input: Buffer): [Message, number] | undefined {
  if (!input.subarray(0, MARK.length).equals(MARK.subarray(0, input.length))) throw new Error('no mark');
  if (input.length < HEADER_BYTES) return undefined;
  const [text, bytes] = [input.readUInt32LE(MARK.length), input.readUInt32LE(MARK.length + 4)];
  if (text > MOST_TEXT_BYTES || bytes > MOST_DATA_BYTES) throw new Error('too long');
  const middle = HEADER_BYTES + text;
  if (input.length < middle + bytes) return undefined;
  const fields = JSON.parse(input.toString('utf8', HEADER_BYTES, middle));
  return [{ ...fields, bytes: new Uint8Array(input.subarray(middle, middle + bytes)) }, middle + bytes];
}

export function linkOver(socket: Socket): Link {
  const link = new Link(
    (message) => socket.writable && socket.write(frameOf(message)),
    () => {
      socket.end();
      const timer = setTimeout(() => socket.destroy(), LINGER_MS).unref();
      socket.once('close', () => timer.close());
    },
  );
  let input: Buffer = Buffer.alloc(0);
  const take = (): Message | undefined => {
    try {
      const [message, size] = firstIn(input) ?? [];
      input = input.subarray(size);
      return message;
    } catch {
      input = Buffer.alloc(0);
      socket.destroy();
      return { type: 'garbled' };
    }
  };
  socket.setNoDelay().unref();
  socket.on('data', (chunk: Buffer) => {
    input = input.length > 0 ? Buffer.concat([input, chunk]) : chunk;
    for (let message = take(); message; message = take()) link.deliver(message);
  });
  socket.on('error', ignore).on('close', () => link.deliver({ type: 'closed' }));
  return link;
}
