// python/gpu_offload.py: with NumPy on `host`, and with PyTorch and CuPy on a GPU.

import { arrays } from 'gpu-offload/array';
import { describe, expect, it } from 'vitest';
import { canShare, hasPython, isFound, isGpu, openHere, startParty, startPython } from './parties.js';

const IMPORTS = isGpu
  ? `
    import cupy as xp, torch
    takers = [xp.from_dlpack, xp.asarray, torch.from_dlpack, lambda a: torch.as_tensor(a, device="cuda")]
    address = lambda x: x.data_ptr() if torch.is_tensor(x) else x.data.ptr
    finish = torch.cuda.synchronize`
  : `
    import numpy as xp
    takers = [xp.from_dlpack, xp.asarray]
    address = lambda x: x.ctypes.data
    finish = lambda: None`;

const DTYPES = {
  ...{ bool: 'bool', i8: 'int8', u8: 'uint8', i16: 'int16', u16: 'uint16', i32: 'int32', u32: 'uint32' },
  ...{ i64: 'int64', u64: 'uint64', f16: 'float16', f32: 'float32', f64: 'float64' },
  ...{ c64: 'complex64', c128: 'complex128' },
};

describe.skipIf(!canShare || !hasPython(isGpu ? 'torch cupy' : 'numpy'))('Python', () => {
  async function python() {
    const started = startPython();
    await started.run(IMPORTS);
    return started;
  }

  it('reads every type and shape in place, and writes what is writable', async () => {
    const gpu = await openHere();
    const [np, { run, finish }] = [arrays(gpu), await python()];
    for (const [dtype, name] of Object.entries(DTYPES)) {
      using x = np.asarray([1, 0, 0, 1, 1, 0], { dtype, shape: [2, 3] });
      await run(
        `
        attached = gpu_offload.attach(token)
        views = [take(attached) for take in takers]
        assert len({address(view) for view in views}) == 1
        for view in views:
            assert str(view.dtype).endswith(name) and view.tolist() == [[1, 0, 0], [1, 1, 0]], view`,
        { token: await x.share(), name },
      );
    }

    const buffer = await gpu.upload(Float32Array.of(1, 2, 3, 4), { shareable: true });
    const [scalar, empty] = [np.asarray([2.5], { shape: [] }), np.asarray([], { shape: [0, 2] })];
    const tokens = [await scalar.share(), await empty.share(), await buffer.subarray(2).share()];
    expect(
      await run('result = [[take(gpu_offload.attach(t)).tolist() for take in takers[:2]] for t in tokens]', {
        tokens,
      }),
    ).toEqual([2.5, [], [3, 4]].map((value) => [value, value]));

    const writes = await run(
      `
      for take in takers:
          view = take(gpu_offload.attach(token))
          view += 1
          finish()
      result = len(takers)`,
      { token: JSON.stringify(await buffer.share({ writable: true })) },
    );
    expect(await buffer.read()).toEqual(Float32Array.of(1, 2, 3, 4).map((value) => value + writes));

    using halves = np.asarray([1.5, 2], { dtype: 'bf16' });
    await expect(
      run('import numpy; numpy.asarray(gpu_offload.attach(token))', { token: await halves.share() }),
    ).rejects.toThrow(/NumPy takes neither/);
    await expect(run('attached.writable = True')).rejects.toThrow(/AttributeError/);
    if (isGpu) {
      const code = 'result = torch.from_dlpack(gpu_offload.attach(token)).tolist()';
      expect(await run(code, { token: await halves.share() })).toEqual([1.5, 2]);
    } else {
      await expect(run('views[0][0] = 0')).rejects.toThrow(/read-only/);
      await expect(run('views[1][0] = 0')).rejects.toThrow(/read-only/);
    }
    // A tensor that is dropped while an exception unwinds must leave that alone.
    await expect(run('xp.from_dlpack(attached)[9]')).rejects.toThrow(/IndexError[^\n]*\n$/);
    expect(await finish()).toBe(0);
  });

  it('holds the memory and its token for as long as a tensor lives', async () => {
    const [gpu, exporter, { run }] = await Promise.all([openHere(), startParty('process'), python()]);
    const token = await exporter.share(1 << 20, 7);
    await run(
      `
      import os
      views = [take(gpu_offload.attach(token)) for take in takers]
      gpu_offload.attach(token).__dlpack__()`,
      { token },
    );
    await exporter.kill();
    for (let left = await run('result = len(views)'); left > 0; left--) {
      expect(await isFound(gpu, token)).toBe(true);
      expect(await run('result = views.pop()[-2:].tolist()')).toEqual([7, 7]);
    }
    await expect.poll(() => isFound(gpu, token), { timeout: 20_000 }).toBe(false);
    const mappings = 'result = open("/proc/self/maps").read().count("memfd:gpu-offload")';
    await expect.poll(() => run(mappings)).toBe(0);
  });

  it('refuses damaged and stale tokens, and serves neither strangers nor its forks', async () => {
    const gpu = await openHere();
    const [{ run }, visitor] = [startPython(), startPython()];
    const buffer = gpu.alloc('f32', 4, { shareable: true });
    const token = await buffer.share();
    const attach = (given) => run('held = gpu_offload.attach(token)', { token: given });
    const changes = [{ writable: true }, { length: 5 }, { size: undefined }, { signature: 1 }, { array: 1 }];
    for (const damaged of [...changes.map((change) => ({ ...token, ...change })), '{', '[]'])
      await expect(attach(damaged)).rejects.toThrow(/NotFoundError: The token is damaged/);
    await expect(attach(3)).rejects.toThrow(/TypeError: The token must be/);

    const descriptorsGiven = (secret, user) =>
      visitor.run(
        `
        import hashlib, os, socket
        own = os.geteuid()
        os.seteuid(own if user is None else user)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as holder:
            holder.connect("\\0gpu-offload/" + hashlib.sha256(token["secret"].encode()).hexdigest())
            os.seteuid(own)
            try:
                holder.send(secret.encode())
                result = len([os.close(each) for each in socket.recv_fds(holder, 128, 2)[1]])
            except ConnectionError:
                result = 0`,
        { token, secret, user },
      );
    const checkHolder = async () => {
      expect(await descriptorsGiven(token.secret, null)).toBe(2);
      expect(await descriptorsGiven('0'.repeat(64), null)).toBe(0);
      if (process.getuid() === 0) expect(await descriptorsGiven(token.secret, 65534)).toBe(0);
    };
    await checkHolder();
    await attach(token);
    buffer.dispose();
    await checkHolder();

    // The child ends with its parent.
    await run(`
      import os, warnings
      warnings.simplefilter("ignore")
      reading, writing = os.pipe()
      if os.fork() == 0:
          os.close(writing)
          os.read(reading, 1)
          os._exit(0)
      del held`);
    await expect.poll(() => isFound(gpu, token), { timeout: 5000 }).toBe(false);
    await expect(attach(token)).rejects.toThrow(/last holder has let go/);
  });
});
