"""Reads one shared array and writes another, where they are."""

import json
import sys

import torch

import gpu_offload

request = json.load(sys.stdin)
logits = torch.from_dlpack(gpu_offload.attach(request["input"]))
output = torch.from_dlpack(gpu_offload.attach(request["output"]))

output.copy_(torch.nn.Softmax(dim=1)(logits))

# Node reads the result once this process has answered, so the write must have ended by then.
if output.is_cuda:
    torch.cuda.synchronize()
