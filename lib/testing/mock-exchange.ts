// Descriptors of the mock's shared memory. They reach the other mocks of this process, on any thread.

import { constants } from 'node:os';
import { clearTimeout, setTimeout } from 'node:timers';
import { BroadcastChannel } from 'node:worker_threads';
import type { Fetched, SharingCalls } from '../addon/sharing.js';

/** Holders answer from their event loops, and nothing tells that there is none. */
const PATIENCE_MS = 2000;

interface Offer {
  readonly bytes: SharedArrayBuffer;
  readonly key: string;
}

/** A string is a request, and anything else is the answer to one. */
type Message = { data: string | Offer };

function ask(name: string, secret: string): Promise<Offer | undefined> {
  return new Promise((resolve) => {
    const channel = new BroadcastChannel(name);
    const finish = (offer?: Offer) => {
      clearTimeout(timer);
      channel.close();
      resolve(offer);
    };
    const timer = setTimeout(finish, PATIENCE_MS);
    channel.onmessage = (message) => {
      const { data } = message as Message;
      if (typeof data !== 'string') finish(data);
    };
    channel.postMessage(secret);
  });
}

export class MockExchange implements SharingCalls {
  readonly #open = new Map<number, { readonly bytes: SharedArrayBuffer; channel?: BroadcastChannel }>();
  #last = 2;

  get openCount(): number {
    return this.#open.size;
  }

  open(bytes: SharedArrayBuffer): number {
    this.#open.set(++this.#last, { bytes });
    return this.#last;
  }

  bytesOf(descriptor: number): SharedArrayBuffer | undefined {
    return this.#open.get(descriptor)?.bytes;
  }

  serve(descriptor: number, name: string, secret: string, key: string): number {
    const entry = this.#open.get(descriptor);
    if (!entry) return constants.errno.EBADF;
    const channel = new BroadcastChannel(name);
    channel.onmessage = (message) => {
      if ((message as Message).data === secret) channel.postMessage({ bytes: entry.bytes, key });
    };
    channel.unref();
    entry.channel = channel;
    return 0;
  }

  async fetch(name: string, secret: string): Promise<Fetched> {
    const offer = await ask(name, secret);
    if (!offer) return { errno: constants.errno.ECONNREFUSED, descriptor: -1, key: '' };
    const descriptor = this.open(offer.bytes);
    return { errno: this.serve(descriptor, name, secret, offer.key), descriptor, key: offer.key };
  }

  withdraw(descriptor: number): void {
    this.#open.get(descriptor)?.channel?.close();
  }

  close(descriptor: number): void {
    this.withdraw(descriptor);
    this.#open.delete(descriptor);
  }

  async closeInBackground(descriptor: number): Promise<void> {
    this.close(descriptor);
  }
}
