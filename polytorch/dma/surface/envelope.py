"""The bounds that nearby measurements set on tan δ."""

import torch
from torch import Tensor, nn

from polytorch.nn.multiscale import squared_distances

NEIGHBOURS = 6
MARGIN = 0.05  # in log tan δ, even at a measured point
# How fast log tan δ may leave its neighbours' range with each input. A flowing melt changes by 2.3
# a decade, and the sharpest glass transition among the reference measurements by 0.2 a kelvin.
PER_KELVIN, PER_DECADE, PER_FURTHER_INPUT = 0.25, 2.5, 3.0


class Envelope(nn.Module):
    """Keeps log tan δ within the range of the nearest centres, give or take their distance.

    Where both moduli fall by decades within a few kelvin, as on melting, a small lag between their
    two curves is a large error in their ratio. Elsewhere the bounds are not reached.

    Args:
        centres: Scaled conditions, [centres, inputs].
        y: The scaled log moduli there, [centres, moduli].
        span: Of the data in K and in decades.
        scale: The log modulus that a unit of y stands for, [moduli].
    """

    rates: Tensor
    points: Tensor
    tan_delta: Tensor  # its logarithm at each centre, less a constant
    scale: Tensor

    def __init__(self, centres: Tensor, y: Tensor, span: list[float], scale: Tensor) -> None:
        super().__init__()
        rates = [PER_KELVIN * span[0] / 2, PER_DECADE * span[1] / 2]
        rates += [PER_FURTHER_INPUT] * (centres.shape[1] - 2)
        self.register_buffer("rates", centres.new_tensor(rates))
        self.register_buffer("points", centres * self.rates)
        self.register_buffer("scale", scale.clone())
        self.register_buffer("tan_delta", self._tan_delta(y))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The outputs y at x, with the loss moved as far as is needed."""
        count = min(NEIGHBOURS, len(self.points))
        squared, nearest = squared_distances(x * self.rates, self.points).topk(count, largest=False)
        margin = MARGIN + squared[:, 0].clamp(min=1e-12).sqrt()
        around, own = self.tan_delta[nearest], self._tan_delta(y)
        bounded = own.maximum(around.amin(dim=1) - margin).minimum(around.amax(dim=1) + margin)
        return torch.stack([y[:, 0], y[:, 1] + (bounded - own) / self.scale[1]], dim=1)

    def _tan_delta(self, y: Tensor) -> Tensor:
        return y[:, 1] * self.scale[1] - y[:, 0] * self.scale[0]
