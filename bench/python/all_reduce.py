"""One of PyTorch's two ranks, for all-reduce/main.ts."""

import json
import sys
import time

import torch
import torch.distributed as dist

rank, device, store = sys.argv[1:]
torch.cuda.set_device(int(device))
dist.init_process_group("nccl", init_method=f"file://{store}", rank=int(rank), world_size=2)

for line in sys.stdin:
    size, calls = map(int, line.split())
    values = torch.ones(size // 4, device="cuda")
    torch.cuda.synchronize()
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        dist.all_reduce(values)
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    assert values[-1].item() == 2**calls
    print(json.dumps({"times": times}), flush=True)

dist.destroy_process_group()
