"""The network's cost as one would write it for NiaPy: NumPy, one genome at a time."""

import math
from collections.abc import Callable
from itertools import accumulate

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polytorch.kernels.probes import agrees, probes
from polytorch.nn import GenomeLayout
from polytorch.nn.activations import SOFT_LEAST, SOFT_MOST

Floats = NDArray[np.float64]


def soft_exponential(x: Floats, alpha: float) -> Floats:
    if alpha > 0:
        return np.expm1(np.minimum(alpha * x, SOFT_MOST)) / alpha + alpha
    return -np.log1p(np.maximum(-alpha * (x + alpha), SOFT_LEAST)) / alpha if alpha else x


ACTIVATIONS: list[Callable[[Floats, float], Floats]] = [
    lambda x, alpha: 1 / (1 + np.exp(-alpha * x)),
    lambda x, alpha: np.tanh(alpha / 2 * x),
    lambda x, _: 1 / (1 + np.exp(-x)),
    lambda x, _: np.tanh(x),
    lambda x, _: np.sin(x),
    lambda x, _: np.exp(-x * x),
    lambda x, _: 1 / (1 + np.exp(-x)),
    lambda x, _: np.tanh(x),
    lambda x, _: (np.sqrt(x * x + 1) - 1) / 2 + x,
    soft_exponential,
    lambda x, _: x,
    lambda x, _: np.maximum(x, 0.01 * x),
    lambda x, _: np.maximum(x, 0),
]


class NumpyNetwork:
    """Computes live neurons only, with one matrix product a layer, and counts them."""

    def __init__(self, layout: GenomeLayout, x: Tensor, y: Tensor) -> None:
        self.layout, self.x, self.y = layout, x.T.double().contiguous().numpy(), y.double().numpy()
        edges = [0, *accumulate(map(math.prod, layout.shapes.values()))]
        self.fields = [slice(*edges[i : i + 2]) for i in range(2, len(edges) - 1)]
        self.neurons = 0
        genomes = probes(layout).double()
        costs = torch.tensor([self(genome) for genome in genomes.numpy()], dtype=torch.float32)
        assert agrees(costs, layout, x, y, genomes)
        self.neurons = 0

    @np.errstate(all="ignore")
    def __call__(self, genome: Floats) -> float:
        cap1, cap2 = self.layout.first_cap, self.layout.second_cap
        first, second, head, bias, choice, alpha = (genome[field] for field in self.fields)
        size1, size2 = min(int(genome[1]), cap1), min(int(genome[2]), cap2) * int(genome[0] >= 2)
        self.neurons += size1 + size2

        def layer(weights: Floats, inputs: Floats, start: int) -> Floats:
            values = weights @ inputs + bias[start : start + len(weights), None]
            for i in range(len(values)):
                activation = ACTIVATIONS[min(int(choice[start + i]), len(ACTIVATIONS) - 1)]
                values[i] = activation(values[i], alpha[start + i])
            return values

        hidden = layer(first.reshape(cap1, -1)[:size1], self.x, 0)
        if size2:
            hidden, head = (
                layer(second.reshape(cap2, -1)[:size2, :size1], hidden, cap1),
                head[cap1:],
            )
        error = layer(head[None, : len(hidden)], hidden, cap1 + cap2)[0] - self.y
        cost = float(error @ error) / len(error)
        return cost if math.isfinite(cost) else math.inf
