/// <reference lib="esnext.disposable" preserve="true" />

export { type HostCallHandler, type HostCallOptions, type HostCalls, serveHostCalls } from './host-calls.js';
