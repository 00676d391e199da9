"""What a DMA surface asks of its network, whichever recipe made it."""

from typing import NamedTuple, Self

from torch import Tensor, nn

MODULI = 2  # storage and loss, which are a network's first two outputs
NORMAL_90 = 1.645  # standard deviations either side that hold 90% of a normal distribution


class Estimate(NamedTuple):
    """A network's answer, in its scaled units."""

    values: Tensor  # [rows, outputs]
    variance: Tensor  # [rows, moduli], of the surface
    noise: Tensor  # [rows, moduli], the variance of one measurement about the surface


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
        """The outputs at x with their uncertainty, which is NaN where it is unknown."""
        raise NotImplementedError

    def covariance(self, x: Tensor) -> Tensor:
        """How the surface's errors at x go together, [moduli, rows, rows]."""
        raise NotImplementedError

    def calibrate(self, errors: list[Tensor]) -> None:
        """Take note of each held-out set's errors, [rows, moduli], if the intervals need them."""
