"""The cost of a population of genomes: each network's mean squared error on the same rows."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from polytorch.kernels import reference
from polytorch.kernels.palette import compilable
from polytorch.nn import GenomeLayout


def population_cost(layout: GenomeLayout, x: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
    """The fastest way to each genome's mean squared error.

    For float32 and built-in activations that is a Numba kernel on the CPU and a Triton kernel on
    CUDA, both of which also speed up mBFO's own steps. Otherwise it is the torch reference.

    Args:
        layout: What the genes mean.
        x: Inputs, [rows, inputs]. Their dtype and device choose the kernel.
        y: Targets, [rows].

    Returns:
        A cost from genomes, [n, genes], to errors, [n], which are infinite where not finite.
    """
    reference.check_rows(layout, x, y)
    compiled = x.dtype == torch.float32 and compilable(layout)
    if compiled and x.is_cpu:
        from polytorch.kernels.cpu.cost import CpuCost

        return CpuCost(layout, x, y)
    if compiled and x.is_cuda:
        from polytorch.kernels.cuda.cost import TritonCost, trusted, warps

        if trusted(layout, warps(len(x)), x.device):
            return TritonCost(layout, x, y)
    return partial(reference.cost, layout, x, y)
