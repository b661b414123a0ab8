"""An array goes to PyTorch and back by DLPack, and all three share one memory.

Usage: python to_pytorch.py [filter string of a CPU device]
"""

import sys

import torch

import isthmus.dpctl.tensor as dpt

device = sys.argv[1] if len(sys.argv) > 1 else "cpu"
x = dpt.reshape(dpt.arange(1000, device=device, dtype=dpt.float32), (4, 250))

tensor = torch.from_dlpack(x)
tensor[0, 0] = -1
back = dpt.from_dlpack(tensor)
back[3, 249] = -2

print(f"{x.device}: x starts with {float(x[0, 0])} and ends with {float(x[-1, -1])}")
print(f"one memory: {x._pointer == tensor.data_ptr() == back._pointer}")
