"""The RBF network of a Tg model: radial neurons on descriptors, over an additive trend."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from polytorch.tg.descriptors.environments import Fingerprint


def squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """[rows, inputs], [others, inputs] -> [rows, others]. Use float64."""
    return (a.square().sum(dim=1)[:, None] + b.square().sum(dim=1) - 2 * a @ b.T).clamp(min=0)


def matern(a: Tensor, b: Tensor) -> Tensor:
    """Matérn 3/2 neurons. Tg is a rough function of structure, and Gaussians are too smooth."""
    r = math.sqrt(3) * (squared_distances(a, b) + 1e-12).sqrt()  # the root has no slope at 0
    return (1 + r) * torch.exp(-r)


class RadialTensors(NamedTuple):
    widths: Tensor  # [inputs]
    centres: Tensor  # [neurons, inputs], in units of the widths
    weight: Tensor  # [neurons]
    slope: Tensor  # [inputs]
    bias: Tensor  # []
    environments: Tensor  # [known], the hashes that training polymers had
    contributions: Tensor  # [known]


class RadialNetwork(nn.Module):
    """The trend is linear in the descriptors and the fingerprint, like a group contribution."""

    def __init__(self, network: RadialTensors) -> None:
        super().__init__()
        for name, tensor in network._asdict().items():
            self.register_buffer(name, tensor)

    def forward(self, x: Tensor, fingerprints: Sequence[Fingerprint]) -> Tensor:
        """[rows, inputs] and a fingerprint a row -> [rows]"""
        net = RadialTensors(*self.buffers())
        known = dict(zip(net.environments.tolist(), net.contributions.tolist(), strict=True))
        groups = [sum(known.get(key, 0) * root for key, root in f.items()) for f in fingerprints]
        trend = net.bias + x @ net.slope + x.new_tensor(groups)
        return trend + matern(x / net.widths, net.centres) @ net.weight
