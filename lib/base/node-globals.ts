// Jest runs the library among its own globals, where fake timers stop the clock and hold microtasks back, and jsdom
// lacks some. The package's build (scripts/join-modules.js) puts these in place of the globals of the same names.

import { runInThisContext } from 'node:vm';

const thread: typeof globalThis = runInThisContext('globalThis');

/** Jest's `process` is a copy, which emits no events. */
export const realProcess = thread.process;

export const { performance, queueMicrotask, structuredClone } = thread;
export const { nextTick } = realProcess;
