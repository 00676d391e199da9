"""How inputs and targets are scaled for the networks."""

from typing import Self

import torch
from torch import Tensor

from polytorch.nn import Scaler
from polytorch.regression.target import Target

SCALINGS = ("standard", "tails", "range")
LONG_TAIL = 4.0  # standard deviations


class InputScaler(Scaler):
    """A `Scaler` that then takes the asinh of some columns, so that rare values swamp no others."""

    squashed: Tensor  # [columns], true or false

    def __init__(self, offset: Tensor, scale: Tensor, squashed: Tensor) -> None:
        super().__init__(offset, scale)
        self.register_buffer("squashed", squashed)

    @classmethod
    def fitted(cls, x: Tensor, scaling: str) -> Self:
        """For columns that all vary, [rows, columns].

        `range` maps each onto [-1, 1]. `standard` squashes every column's standard scores, and
        `tails` only those of a column with a long tail.
        """
        every = x.new_ones(x.shape[1], dtype=torch.bool)
        if scaling == "range":
            onto = Scaler.min_max(x, -1, 1)
            return cls(onto.offset, onto.scale, ~every)
        deviation, mean = torch.std_mean(x, dim=0)
        if scaling == "standard":
            return cls(mean, deviation, every)
        # A long tail swells the standard deviation, so the bulk of such a column sets its scale.
        long = (x - mean).abs().amax(dim=0) > LONG_TAIL * deviation
        # The median would be one row's own value, and the scaler goes into the shared file.
        middle = x.sort(dim=0).values[len(x) // 4 : len(x) - len(x) // 4].mean(dim=0)
        bulk = (x - middle).abs().mean(dim=0)
        return cls(middle.where(long, mean), bulk.where(long, deviation), long)

    def forward(self, x: Tensor) -> Tensor:
        z = super().forward(x)
        # This is asinh, which ONNX Runtime lacks for float64.
        sign = 1 - 2 * (z < 0).to(z.dtype)
        return torch.where(self.squashed, sign * (sign * z + (z * z + 1).sqrt()).log(), z)

    def inverse(self, scaled: Tensor) -> Tensor:
        return super().inverse(torch.where(self.squashed, scaled.sinh(), scaled))


class SqrtScaler(Scaler):
    """Scales the root of a target whose errors grow with it, but less than in proportion."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.sqrt())

    def inverse(self, scaled: Tensor) -> Tensor:
        return super().inverse(scaled).clamp(min=0).square()


class LogScaler(Scaler):
    """Scales the logarithm of a target whose errors are in proportion to it."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.log())

    def inverse(self, scaled: Tensor) -> Tensor:
        return super().inverse(scaled).exp()


def output_scaler_type(scaling: str, target: Target) -> type[Scaler]:
    kinds = {"identity": Scaler, "sqrt": SqrtScaler, "log": LogScaler}
    return Scaler if scaling == "range" else kinds[target.transform]


def fit_output_scaler(y: Tensor, scaling: str, target: Target) -> Scaler:
    """For the target's values, [rows]."""
    if scaling == "range":
        return Scaler.min_max(y[:, None], -1, 1)
    kind = output_scaler_type(scaling, target)
    deviation, mean = torch.std_mean(kind.identity(1)(y[:, None]), dim=0)
    return kind(mean, deviation.where(deviation > 1e-12 * mean.abs(), 1))
