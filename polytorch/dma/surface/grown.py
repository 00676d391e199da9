"""The paper's network: Gaussians of one width, grown by forward selection."""

import math
from typing import Self

import numpy as np
import torch
from torch import Tensor

from polytorch.dma.surface.network import MODULI, NORMAL_90, Estimate, Network
from polytorch.nn import RBFNetwork


class GrownNetwork(RBFNetwork, Network):
    """It has no posterior, so its intervals have one width, taken from held-out errors."""

    half_width: Tensor  # [moduli], of the 90% intervals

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
        variance = (self.half_width / NORMAL_90).square().expand(len(x), MODULI)
        return Estimate(self(x), variance, torch.zeros_like(variance))

    def covariance(self, x: Tensor) -> Tensor:
        return x.new_zeros(MODULI, len(x), len(x))

    def calibrate(self, errors: list[Tensor]) -> None:
        """New temperatures and new frequencies are not equally hard, so the wider bound is kept."""
        from polytorch.training.validation import half_width

        bounds = [half_width(part.numpy()) for part in errors]
        self.half_width[:] = torch.from_numpy(np.fmax.reduce(bounds))
