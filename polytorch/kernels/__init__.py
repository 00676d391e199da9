"""The cost of a population of genomes: each network's mean squared error on the same rows."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from polytorch.kernels import reference
from polytorch.kernels.cuda.shape import warps
from polytorch.kernels.cuda.trust import trusted
from polytorch.kernels.palette import compilable
from polytorch.nn import GenomeLayout
from polytorch.nn.rows import checked_rows


def population_cost(layout: GenomeLayout, x: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
    """The fastest way to each genome's mean squared error.

    For float32 and built-in activations that is a Numba kernel on the CPU and a Triton kernel on
    CUDA, both of which also speed up mBFO's own steps. Where Triton cannot run, the CPU kernel
    serves CUDA too, with a notice. Otherwise it is the torch reference.

    Args:
        layout: What the genes mean.
        x: Inputs, [rows, inputs]. Their dtype and device choose the kernel.
        y: Targets, [rows].

    Returns:
        A cost from genomes, [n, genes], to errors, [n], which are infinite where not finite.
    """
    reference.check_rows(layout, x, y)
    x, y = checked_rows(x, y)
    if x.dtype != torch.float32 or not compilable(layout) or not (x.is_cpu or x.is_cuda):
        return partial(reference.cost, layout, x, y)
    if x.is_cuda and trusted(layout, warps(len(x)), x.device):
        from polytorch.kernels.cuda.cost import TritonCost

        return TritonCost(layout, x, y)
    from polytorch.kernels.cpu.cost import CpuCost

    return CpuCost(layout, x.cpu(), y.cpu())
