"""The population's cost in plain torch, on any device. Other kernels are tested against it."""

import math

import torch
from torch import Tensor

from polytorch.errors import InputError
from polytorch.nn import GenomeLayout, masked_mlp
from polytorch.nn.activations import activate_by_neuron
from polytorch.optim import Colony

MOST_PAIRS = 256  # more would overflow the kernels' 32-bit sums over a local search's pairs
BATCH_ELEMENTS = 2**24  # of one hidden layer's values, which bounds the memory


def cost(layout: GenomeLayout, x: Tensor, y: Tensor, genomes: Tensor) -> Tensor:
    """The mean squared error of each of [n, genes]; infinite where it is not finite."""
    batch = max(1, BATCH_ELEMENTS // (len(x) * layout.first_cap))
    errors = [
        (masked_mlp(x, layout.decode(part), activate_by_neuron) - y).square().mean(dim=-1)
        for part in genomes.to(x).split(batch)
    ]
    return torch.cat(errors).nan_to_num(math.inf, math.inf).to(genomes.device)


def check_rows(layout: GenomeLayout, x: Tensor, y: Tensor) -> None:
    """Compiled kernels check no bounds, so a wrong shape must not reach them."""
    if x.shape[1:] != (layout.inputs,) or y.shape != x.shape[:1] or not len(x):
        raise InputError(f"x must be [rows, {layout.inputs}] and y [rows], with rows > 0.")


def check_genomes(genes: int, genomes: Tensor) -> None:
    if genomes.shape[1:] != (genes,):
        raise InputError(f"Genomes must be [n, {genes}], not {list(genomes.shape)}.")


def fusable(colony: Colony, genes: int) -> bool:
    """Whether a kernel can take this colony's steps. Otherwise `optim.foraging` does."""
    check_genomes(genes, colony.best_x)
    settings = colony.settings
    plain = not settings.swarming and settings.local_search <= MOST_PAIRS
    return plain and colony.x.dtype == torch.float32
