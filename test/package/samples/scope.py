"""What a Python sample with no import can use. Without CuPy or a GPU, NumPy stands in for it."""

import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np

if os.environ["GPU_OFFLOAD_DEVICE"] != "host" and find_spec("cupy"):
    import cupy as cp
else:
    cp = np

source = Path("kernels.cu").read_text()
n = 3
x = np.array([1, 2, 3], np.float32)
y = np.array([10, 20, 30], np.float32)
