"""What a DMA model asks of its network, whichever recipe made it."""

from typing import NamedTuple, Self

import pandas as pd
from torch import Tensor, nn

from polytorch.nn import Scaler

MODULI = 2  # storage and loss, which are a network's first two outputs
NORMAL_90 = 1.645  # standard deviations either side that hold 90% of a normal distribution


class Estimate(NamedTuple):
    """A network's answer, in its scaled units."""

    values: Tensor  # [rows, outputs]
    half_width: Tensor  # [rows, moduli], of 90% intervals for a new measurement; NaN if unknown
    supported: Tensor  # [rows]: whether the measurements say enough for a value to be given


class Network(nn.Module):
    """Maps scaled conditions, [rows, inputs], to scaled outputs, [rows, outputs]."""

    @classmethod
    def shaped_like(cls, tensors: dict[str, Tensor]) -> Self:
        """A network into which the state dict `tensors` can be loaded."""
        raise NotImplementedError

    @property
    def neurons(self) -> int:
        """The number of centres."""
        raise NotImplementedError

    def estimate(self, x: Tensor) -> Estimate:
        """The outputs at x, with their intervals."""
        raise NotImplementedError

    def calibrate(self, half_width: Tensor) -> None:
        """Offer the 90% bound on held-out errors, [moduli], which a posterior has no need of."""


class Rows(NamedTuple):
    """Conditions, and what was measured at them."""

    x: Tensor  # [rows, inputs]
    y: Tensor  # [rows, outputs]


class NetworkFit(NamedTuple):
    """What a recipe makes of its rows, on the CPU."""

    network: Network
    inputs: Scaler
    outputs: Scaler
    history: pd.DataFrame  # the progress of the fit, against its first column
    outliers: Tensor  # [rows]: which were left out
