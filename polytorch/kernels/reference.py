"""The population's cost in plain torch, on any device. Other kernels are tested against it."""

import math

import torch
from torch import Tensor

from polytorch.errors import InputError
from polytorch.nn import GenomeLayout, masked_mlp
from polytorch.nn.activations import activate_by_neuron

BATCH_ELEMENTS = 2**24  # of one hidden layer's values, which bounds the memory


def cost(layout: GenomeLayout, x: Tensor, y: Tensor, genomes: Tensor) -> Tensor:
    """The mean squared error of each of [n, genes]; infinite where it is not finite."""
    batch = max(1, BATCH_ELEMENTS // (len(x) * layout.first_cap))
    errors = [
        (masked_mlp(x, layout.decode(part), activate_by_neuron) - y).square().mean(dim=-1)
        for part in genomes.split(batch)
    ]
    return torch.cat(errors).nan_to_num(math.inf, math.inf)


def check_rows(layout: GenomeLayout, x: Tensor, y: Tensor) -> None:
    """Compiled kernels check no bounds, so a wrong shape must not reach them."""
    if x.shape[1:] != (layout.inputs,) or y.shape != x.shape[:1] or not len(x):
        raise InputError(f"x must be [rows, {layout.inputs}] and y [rows], with rows > 0.")


def check_genomes(genes: int, genomes: Tensor) -> None:
    if genomes.shape[1:] != (genes,):
        raise InputError(f"Genomes must be [n, {genes}], not {list(genomes.shape)}.")
