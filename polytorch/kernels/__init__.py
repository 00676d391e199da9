"""The cost of a population of genomes: each network's mean squared error on the same rows."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from polytorch.kernels import reference
from polytorch.nn import GenomeLayout


def population_cost(layout: GenomeLayout, x: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
    """The fastest [n, genes] -> [n] for inputs x, [rows, inputs], and targets y, [rows].

    For float32 that is a Numba kernel on the CPU and a Triton kernel on CUDA, both of which also
    speed up mBFO's own steps. Otherwise it is the torch reference.
    """
    if x.device.type == "cpu" and x.dtype == torch.float32:
        from polytorch.kernels.cpu.cost import CpuCost

        return CpuCost(layout, x, y)
    if x.is_cuda and x.dtype == torch.float32:
        from polytorch.kernels.cuda.cost import TritonCost, trusted, warps

        if trusted(layout, warps(len(x)), x.device):
            return TritonCost(layout, x, y)
    return partial(reference.cost, layout, x, y)
