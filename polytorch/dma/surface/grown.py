"""The network of the `paper` recipe: Gaussians of one width, grown by forward selection."""

import math
from typing import Self

import torch
from torch import Tensor

from polytorch.dma.surface.network import MODULI, Estimate, Network
from polytorch.nn import RBFNetwork


class GrownNetwork(RBFNetwork, Network):
    """It has no posterior, so its intervals have one width, taken from held-out errors."""

    half_width: Tensor  # [moduli]

    def __init__(self, centres: Tensor, spread: float, outputs: int) -> None:
        super().__init__(centres, spread, outputs)
        self.register_buffer("half_width", centres.new_full((MODULI,), math.nan))

    @classmethod
    def shaped_like(cls, tensors: dict[str, Tensor]) -> Self:
        return cls(tensors["hidden.centres"], 1.0, len(tensors["bias"]))

    @property
    def neurons(self) -> int:
        return len(self.weight)

    def estimate(self, x: Tensor) -> Estimate:
        everywhere = x.new_ones(len(x), dtype=torch.bool)
        return Estimate(self(x), self.half_width.expand(len(x), MODULI), everywhere)

    def calibrate(self, half_width: Tensor) -> None:
        self.half_width.copy_(half_width)
