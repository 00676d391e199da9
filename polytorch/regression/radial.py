"""A regressor's RBF network: radial neurons on the inputs, over a linear trend."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from polytorch.regression.features import Fingerprint, flattened


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """[rows, inputs], [others, inputs] -> [rows, others], by one matrix product. Use float64."""
    return (a.square().sum(dim=1)[:, None] + b.square().sum(dim=1) - 2 * a @ b.T).clamp(min=0)


def neurons(a: Tensor, centres: Tensor, smoothness: Tensor) -> Tensor:
    """Exponential neurons at a smoothness of -1, Matérn 3/2 at 0, Gaussians at 1, or a blend.

    The first two suit rough functions, such as a property of chemical structure.
    """
    squared = squared_distances(a, centres)
    r = (squared + 1e-12).sqrt()  # the root has no slope at 0
    matern = (1 + math.sqrt(3) * r) * torch.exp(-math.sqrt(3) * r)
    # Products with subnormal numbers are many times slower, so the far tail is cut short.
    other = torch.exp(-torch.where(smoothness < 0, r, squared / 2).clamp(max=200))
    return matern + smoothness.abs() * (other - matern)


def warped(x: Tensor, bends: Tensor) -> Tensor:
    """Stretch the high end of each input by up to 1 + bend, and its low end by up to 1 - bend."""
    return x + bends * ((x * x + 1).sqrt() - 1)


class RadialTensors(NamedTuple):
    widths: Tensor  # [inputs]
    bends: Tensor  # [inputs], between -1 and 1
    smoothness: Tensor  # []
    centres: Tensor  # [neurons, inputs], warped and in units of the widths
    weight: Tensor  # [neurons]
    slope: Tensor  # [inputs]
    bias: Tensor  # []
    environments: Tensor  # [known], in order: the keys that the training fingerprints had
    contributions: Tensor  # [known]


class RadialNetwork(nn.Module):
    """The trend is linear in the inputs and the fingerprint, like a group contribution."""

    def __init__(self, network: RadialTensors) -> None:
        super().__init__()
        for name, tensor in network._asdict().items():
            self.register_buffer(name, tensor)

    @property
    def tensors(self) -> RadialTensors:
        return RadialTensors(*(getattr(self, name) for name in RadialTensors._fields))

    def forward(self, x: Tensor, fingerprints: Tensor) -> Tensor:
        """[rows, inputs] and fingerprints, [rows, known], dense or sparse -> [rows]"""
        net = self.tensors
        y = neurons(warped(x, net.bends) / net.widths, net.centres, net.smoothness) @ net.weight
        y = y + net.bias + x @ net.slope
        return y + fingerprints @ net.contributions if len(net.contributions) else y

    def align(self, fingerprints: Sequence[Fingerprint]) -> Tensor:
        """Fingerprints as a sparse matrix, [rows, known], without the keys that training lacked."""
        net, (rows, keys, values) = self.tensors, flattened(fingerprints)
        known = net.environments.numpy(force=True)
        seen = np.isin(keys, known)
        places = torch.from_numpy(np.stack([rows[seen], known.searchsorted(keys[seen])]))
        shape = len(fingerprints), len(known)
        matrix = torch.sparse_coo_tensor(
            places, torch.tensor(values[seen]), shape, check_invariants=False
        )
        return matrix.to(net.contributions)
