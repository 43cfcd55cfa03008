// The public operations, with the objects that each needs and the states in which it still works.

import { output } from 'gpu-offload';
import { fixture } from '../compile/helpers.js';
import { ALWAYS, CAPTURE, later, NEVER, now, STATES } from './states.js';
import { SOURCE } from './target.js';

const N = 4;
const FEW = { threads: N };
const DOUBLING = { in: { x: 'i32' }, out: { y: 'i32' }, body: 'y = 2 * x' };
const ADDING = { in: { x: 'i32' }, type: 'i32', combine: 'a + b', identity: '0' };

const increment = (values, { index }) => {
  values[index]++;
};

export const MAKERS = {
  array: () => new Int32Array(new ArrayBuffer(4 * N, { maxByteLength: 64 }), 0, N),
  buffer: ({ gpu }) => gpu.alloc('i32', N),
  other: ({ gpu }) => gpu.alloc('i32', N),
  shareable: ({ gpu }) => gpu.alloc('i32', N, { shareable: true }),
  token: ({ shareable }) => shareable.share(),
  texture: ({ gpu }) => gpu.texture(new Int32Array(N)),
  module: ({ gpu }) => gpu.compile(SOURCE),
  kernel: ({ module }) => module.kernel('add'),
  stream: ({ gpu }) => gpu.stream(),
  event: ({ gpu }) => gpu.stream().record(),
  graph: ({ gpu }) => gpu.capture(() => gpu.alloc('i32', N)),
  trace: ({ gpu }) => gpu.trace(),
  pinned: ({ gpu }) => gpu.allocPinned('i32', N),
  mapping: ({ gpu }) => gpu.map({ tofrom: [new Int32Array(N)] }),
  association: ({ gpu }) => gpu.associate(new Int32Array(N), gpu.alloc('i32', N)),
  elementwise: ({ gpu }) => gpu.elementwise(DOUBLING),
  reduction: ({ gpu }) => gpu.reduction(ADDING),
  typescript: ({ gpu }) => gpu.kernel(['i32*'], increment),
};

const rect = (from, to) => ({ from: { data: from, width: 2 }, to: { data: to, width: 2 }, size: [2, 2] });

export const OPERATIONS = [
  now('gpu.lost', ALWAYS, ({ gpu }) => gpu.lost),
  now('gpu.handles', NEVER, ({ gpu }) => gpu.handles),
  later('gpu.compile', NEVER, ({ gpu }) => gpu.compile(SOURCE)),
  later('gpu.load', NEVER, ({ gpu }) => gpu.load(fixture('saxpy.ptx'))),
  later('gpu.kernel', NEVER, ({ gpu }) => gpu.kernel(['i32*'], increment)),
  later('gpu.elementwise', NEVER, ({ gpu }) => gpu.elementwise(DOUBLING)),
  later('gpu.reduction', NEVER, ({ gpu }) => gpu.reduction(ADDING)),
  now('gpu.alloc', CAPTURE, ({ gpu, stream }) => gpu.alloc('i32', N, { stream })),
  now('gpu.allocUnsafe', CAPTURE, ({ gpu }) => gpu.allocUnsafe('i32', N)),
  later('gpu.allocAsync', NEVER, ({ gpu, stream }) => gpu.allocAsync('i32', 4, { stream })),
  later('gpu.upload', NEVER, ({ gpu, array, stream }) => gpu.upload(array, { stream })),
  later('gpu.upload as shareable', NEVER, ({ gpu, array }) => gpu.upload(array, { shareable: true })),
  now('gpu.alloc as shareable', CAPTURE, ({ gpu }) => gpu.alloc('i32', N, { shareable: true })),
  later('gpu.attach', NEVER, ({ gpu, token }) => gpu.attach(token)),
  later('gpu.texture', NEVER, ({ gpu, array, stream }) => gpu.texture(array, { stream })),
  later('gpu.texture of a buffer', NEVER, ({ gpu, buffer }) => gpu.texture(buffer)),
  later('gpu.allocPinned', NEVER, ({ gpu }) => gpu.allocPinned('i32', N)),
  later('gpu.allocManaged', NEVER, ({ gpu }) => gpu.allocManaged('i32', N)),
  later('gpu.map', NEVER, ({ gpu, array, stream }) => gpu.map({ to: [array] }, { stream })),
  later('gpu.enter', NEVER, ({ gpu, array, stream }) => gpu.enter({ to: [array] }, { stream })),
  later('gpu.exit', NEVER, ({ gpu, array, stream }) => gpu.exit({ from: [array] }, { stream })),
  later('gpu.update', NEVER, ({ gpu, array, stream }) => gpu.update({ from: [array] }, { stream })),
  now('gpu.isPresent', ['capture', 'loss'], ({ gpu, array }) => gpu.isPresent(array)),
  now('gpu.associate', NEVER, ({ gpu, array, buffer }) => gpu.associate(array, buffer)),
  later('gpu.copyRect in', NEVER, ({ gpu, array, buffer, stream }) =>
    gpu.copyRect(rect(array, buffer), { stream }),
  ),
  later('gpu.copyRect out', NEVER, ({ gpu, array, buffer }) => gpu.copyRect(rect(buffer, array))),
  now('gpu.capture', NEVER, ({ gpu, buffer }) => gpu.capture(() => buffer.fill(1))),
  now('gpu.stream', CAPTURE, ({ gpu }) => gpu.stream()),
  later('gpu.synchronize', NEVER, ({ gpu }) => gpu.synchronize()),
  now('gpu.trace', NEVER, ({ gpu }) => gpu.trace()),
  now('gpu.memory', CAPTURE, ({ gpu }) => gpu.memory()),
  later('gpu.trim', NEVER, ({ gpu }) => gpu.trim()),
  later('gpu.close', ALWAYS, ({ gpu }) => gpu.close()),

  now('buffer.dtype', ALWAYS, ({ buffer }) => buffer.dtype),
  now('buffer.length', ALWAYS, ({ buffer }) => buffer.length),
  now('buffer.byteLength', ALWAYS, ({ buffer }) => buffer.byteLength),
  now('buffer.handle', ['capture', 'loss'], ({ buffer }) => buffer.handle),
  now('buffer.subarray', ['capture', 'loss'], ({ buffer }) => buffer.subarray(1)),
  now('buffer.view', ['capture', 'loss'], ({ buffer }) => buffer.view('u8')),
  later('buffer.write', NEVER, ({ buffer, array, stream }) => buffer.write(array, { stream })),
  later('buffer.read', NEVER, ({ buffer, stream }) => buffer.read({ stream })),
  later('buffer.read into', NEVER, ({ buffer, array }) => buffer.read({ into: array })),
  now('buffer.copyTo', CAPTURE, ({ buffer, other, stream }) => buffer.copyTo(other, { stream })),
  now('buffer.fill', CAPTURE, ({ buffer, stream }) => buffer.fill(1, { stream })),
  later('buffer.share', NEVER, ({ shareable }) => shareable.share()),
  now('buffer.dispose', ALWAYS, ({ buffer }) => buffer.dispose()),

  now('texture.dtype', ALWAYS, ({ texture }) => texture.dtype),
  now('texture.size', ALWAYS, ({ texture }) => texture.size),
  now('texture.channels', ALWAYS, ({ texture }) => texture.channels),
  later('texture.write', NEVER, ({ texture, array, stream }) => texture.write(array, { stream })),
  later('texture.write a buffer', NEVER, ({ texture, buffer }) => texture.write(buffer)),
  later('texture.read', NEVER, ({ texture, array, stream }) => texture.read({ into: array, stream })),
  now('texture.dispose', ALWAYS, ({ texture }) => texture.dispose()),

  now('module.kernelNames', ALWAYS, ({ module }) => module.kernelNames),
  now('module.log', ALWAYS, ({ module }) => module.log),
  now('module.fromCache', ALWAYS, ({ module }) => module.fromCache),
  now('module.kernel', CAPTURE, ({ module }) => module.kernel('add')),
  now('module.global', CAPTURE, ({ module }) => module.global('counter', 'i32')),
  now('module.struct', CAPTURE, ({ module }) => module.struct('Affine')),
  now('module.dispose', ALWAYS, ({ module }) => module.dispose()),

  now('kernel.name', ALWAYS, ({ kernel }) => kernel.name),
  now('kernel.parameters', ALWAYS, ({ kernel }) => kernel.parameters),
  now('kernel.attributes', ALWAYS, ({ kernel }) => kernel.attributes),
  now('kernel.maxResidentBlocks', CAPTURE, ({ kernel }) => kernel.maxResidentBlocks({ block: 1 })),
  now('kernel.launch', CAPTURE, ({ kernel, buffer, stream }) =>
    kernel.launch({ ...FEW, stream }, N, 1, buffer),
  ),
  later('kernel.run', NEVER, ({ kernel, buffer, stream }) => kernel.run({ ...FEW, stream }, N, 1, buffer)),
  later('kernel.run array', NEVER, ({ kernel, array }) => kernel.run(FEW, N, 1, array)),
  later('kernel.run output', NEVER, async ({ kernel, array }) => kernel.run(FEW, N, 1, output(array))),

  now('typescript.source', ALWAYS, ({ typescript }) => typescript.source),
  now('typescript.launch', CAPTURE, ({ typescript, buffer, stream }) =>
    typescript.launch({ ...FEW, stream }, buffer),
  ),
  later('typescript.run', NEVER, ({ typescript, array, stream }) =>
    typescript.run({ ...FEW, stream }, array),
  ),
  now('typescript.dispose', ALWAYS, ({ typescript }) => typescript.dispose()),

  now('stream.done', ALWAYS, ({ stream }) => stream.done),
  later('stream.synchronize', NEVER, ({ stream }) => stream.synchronize()),
  now('stream.record', NEVER, ({ stream }) => stream.record()),
  now('stream.wait', NEVER, ({ stream, event }) => stream.wait(event)),
  later('stream.callback', NEVER, ({ stream }) => stream.callback(() => {})),
  later('stream.handle', NEVER, ({ stream }) => stream.handle()),
  now('stream.dispose', ALWAYS, ({ stream }) => stream.dispose()),

  now('event.done', ALWAYS, ({ event }) => event.done),
  later('event.synchronize', NEVER, ({ event }) => event.synchronize()),
  later('event.elapsedSince', NEVER, ({ event }) => event.elapsedSince(event)),
  now('event.dispose', ALWAYS, ({ event }) => event.dispose()),

  now('graph.launch', NEVER, ({ graph, stream }) => graph.launch({ stream })),
  now('graph.dispose', ALWAYS, ({ graph }) => graph.dispose()),
  later('trace.stop', STATES, ({ trace }) => trace.stop()),
  now('trace.dispose', ALWAYS, ({ trace }) => trace.dispose()),
  now('pinned.dispose', ALWAYS, ({ pinned }) => pinned.dispose()),
  later('mapping.dispose', ['close'], ({ mapping }) => mapping.dispose()),
  now('association.dispose', ALWAYS, ({ association }) => association.dispose()),

  now('elementwise.launch', CAPTURE, ({ elementwise, buffer, other, stream }) =>
    elementwise.launch({ x: buffer, y: other }, { stream }),
  ),
  later('elementwise.run', NEVER, ({ elementwise, buffer, array, stream }) =>
    elementwise.run({ x: buffer, y: array }, { stream }),
  ),
  now('elementwise.dispose', ALWAYS, ({ elementwise }) => elementwise.dispose()),
  later('reduction.run', NEVER, ({ reduction, buffer, stream }) => reduction.run({ x: buffer }, { stream })),
  later('reduction.run array', NEVER, ({ reduction, array }) => reduction.run({ x: array })),
  now('reduction.dispose', ALWAYS, ({ reduction }) => reduction.dispose()),
];
