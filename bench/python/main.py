"""The CuPy contender. It speaks the protocol of ../protocol.ts; its argument is kernels/common.cu.

Each timed loop is written out, with its arguments built beforehand, so that CuPy is not charged for
Python's function calls or for making NumPy scalars.
"""

import json
import platform
import sys
import time
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple


def send(**message):
    print(json.dumps(message), flush=True)


if find_spec("cupy") is None:
    send(missing=f"{sys.executable} has no cupy package")
    sys.exit()

import cupy as cp
import cupyx
import numpy as np
import throughput

BLOCK = 256
FACTOR = 3
OTHER_FACTOR = 5
STRIDING = ((1024,), (BLOCK,))


class Request(NamedTuple):
    length: int
    calls: int
    samples: int


@cache
def pattern(n):
    return np.arange(1, n + 1, dtype=np.uint32) * np.uint32(2654435761)


def check_pattern(array, n, factor=1):
    expected = pattern(n) if factor == 1 else pattern(n) * np.uint32(factor % 2**32)
    if not np.array_equal(array, expected):
        raise RuntimeError("Wrong result")


@cache
def host_array(n, pinned):
    """The same array for each length, since faulting in or pinning a large one is slow."""
    return (cupyx.empty_pinned if pinned else np.empty)(n, dtype=np.uint32)


def per_element(n):
    return ((n + BLOCK - 1) // BLOCK,), (BLOCK,)


class Workbench:
    def __init__(self, source):
        self.stream = cp.cuda.Stream(non_blocking=True)
        self.stream.use()
        self.module = cp.RawModule(code=source)
        self.module.compile()

    def pattern_buffer(self, n):
        buffer = cp.zeros(n, dtype=np.uint32)
        self.module.get_function("writePattern")(*STRIDING, (np.uint32(n), buffer))
        return buffer

    def check_on_device(self, buffer):
        total = cp.zeros(1, dtype=np.uint32)
        self.module.get_function("countMatches")(*STRIDING, (np.uint32(buffer.size), buffer, total))
        matches = int(total.get()[0])
        if matches != buffer.size:
            raise RuntimeError(f"Wrong result: {matches} of {buffer.size} elements match")

    def time_batches(self, request, batch, before=lambda: None):
        """Seconds per call, for each sample. A sample includes the wait for its calls, but not `before`."""
        seconds = []
        for _ in range(request.samples):
            before()
            self.stream.synchronize()
            start = time.perf_counter()
            batch(range(request.calls))
            self.stream.synchronize()
            seconds.append((time.perf_counter() - start) / request.calls)
        return seconds


def launch(bench, request, wait_for_each):
    n = request.length
    add_scaled = bench.module.get_function("addScaled")
    synchronize = bench.stream.synchronize
    grid, block = per_element(n)
    y = cp.zeros(n, dtype=np.uint32)
    arguments = (np.uint32(n), np.uint32(FACTOR), bench.pattern_buffer(n), y)

    def waiting_once(calls):
        for _ in calls:
            add_scaled(grid, block, arguments)

    def waiting_for_each(calls):
        for _ in calls:
            add_scaled(grid, block, arguments)
            synchronize()

    seconds = bench.time_batches(request, waiting_for_each if wait_for_each else waiting_once)
    check_pattern(y.get(), n, FACTOR * request.calls * request.samples)
    return seconds


def launch_alternating(bench, request):
    n, pairs = request.length, request.calls // 2
    add_scaled = bench.module.get_function("addScaled")
    grid, block = per_element(n)
    y, other_y = cp.zeros(n, dtype=np.uint32), cp.zeros(n, dtype=np.uint32)
    arguments = (np.uint32(n), np.uint32(FACTOR), bench.pattern_buffer(n), y)
    other_arguments = (np.uint32(n), np.uint32(OTHER_FACTOR), bench.pattern_buffer(n), other_y)

    def batch(_calls):
        for _ in range(pairs):
            add_scaled(grid, block, arguments)
            add_scaled(grid, block, other_arguments)

    seconds = bench.time_batches(request, batch)
    check_pattern(y.get(), n, FACTOR * pairs * request.samples)
    check_pattern(other_y.get(), n, OTHER_FACTOR * pairs * request.samples)
    return seconds


def alloc(bench, request):
    n, empty, dtype = request.length, cp.empty, np.dtype(np.uint32)

    def batch(calls):
        for _ in calls:
            # With no reference left, the array goes back to the pool at once.
            empty(n, dtype)

    seconds = bench.time_batches(request, batch)
    bench.check_on_device(bench.pattern_buffer(n))
    return seconds


def run(bench, request, allocate_each_time):
    n, dtype = request.length, np.dtype(np.uint32)
    scale = bench.module.get_function("scale")
    grid, block = per_element(n)
    count, factor = np.uint32(n), np.uint32(FACTOR)
    x, y = pattern(n), np.zeros(n, dtype)
    kept_x, kept_y = cp.zeros(n, dtype), cp.zeros(n, dtype)

    def reusing(calls):
        for _ in calls:
            kept_x.set(x)
            scale(grid, block, (count, factor, kept_x, kept_y))
            kept_y.get(out=y)

    def allocating(calls):
        for _ in calls:
            device_x = cp.asarray(x)
            device_y = cp.empty(n, dtype)
            scale(grid, block, (count, factor, device_x, device_y))
            device_y.get(out=y)

    seconds = bench.time_batches(request, allocating if allocate_each_time else reusing)
    check_pattern(y, n, FACTOR)
    return seconds


def upload(bench, request, pinned):
    array = host_array(request.length, pinned)
    array[:] = pattern(request.length)
    buffer = cp.zeros(request.length, dtype=np.uint32)

    def batch(calls):
        for _ in calls:
            buffer.set(array)

    seconds = bench.time_batches(request, batch)
    bench.check_on_device(buffer)
    return seconds


def download(bench, request, pinned):
    array = host_array(request.length, pinned)
    array.fill(0)
    buffer = bench.pattern_buffer(request.length)

    def batch(calls):
        for _ in calls:
            buffer.get(out=array)

    seconds = bench.time_batches(request, batch)
    check_pattern(array, request.length)
    return seconds


def download_new(bench, request):
    buffer = bench.pattern_buffer(request.length)
    arrays = []

    def batch(calls):
        for _ in calls:
            arrays.append(buffer.get())

    seconds = bench.time_batches(request, batch, before=arrays.clear)
    check_pattern(arrays[-1], request.length)
    return seconds


WORKLOADS = {
    "launch": partial(launch, wait_for_each=False),
    "launch-wait": partial(launch, wait_for_each=True),
    "launch-alternating": launch_alternating,
    "alloc": alloc,
    "run": partial(run, allocate_each_time=False),
    "run-alloc": partial(run, allocate_each_time=True),
    "upload": partial(upload, pinned=False),
    "upload-pinned": partial(upload, pinned=True),
    "download": partial(download, pinned=False),
    "download-pinned": partial(download, pinned=True),
    "download-new": download_new,
    **throughput.WORKLOADS,
}


def serve(source_path):
    bench = Workbench(Path(source_path).read_text(encoding="utf-8"))
    send(version=f"{cp.__version__}, NumPy {np.__version__}, Python {platform.python_version()}")
    for line in sys.stdin:
        workload, *numbers = line.split()
        size, calls, samples = map(int, numbers)
        request = Request(size // np.dtype(np.uint32).itemsize, calls, samples)
        send(samples=WORKLOADS[workload](bench, request))


try:
    serve(sys.argv[1])
except Exception as error:  # noqa: BLE001 - the harness shows it in the table
    send(error=f"{type(error).__name__}: {error}")
    sys.exit(1)
