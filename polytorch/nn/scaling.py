"""Column scaling that travels inside a model."""

from typing import Self

import torch
from torch import Tensor, nn


class Scaler(nn.Module):
    """(x - offset) / scale for each column, the same in train and eval mode.

    Args:
        offset: What is subtracted from each column, [columns]. It becomes a buffer.
        scale: What each column is then divided by, [columns]. It becomes a buffer.
    """

    offset: Tensor
    scale: Tensor

    def __init__(self, offset: Tensor, scale: Tensor) -> None:
        super().__init__()
        self.register_buffer("offset", offset)
        self.register_buffer("scale", scale)

    @classmethod
    def identity(cls, columns: int) -> Self:
        """A float64 scaler that changes nothing, such as one to load a `state_dict` into.

        Args:
            columns: The number of columns.

        Returns:
            A scaler with offsets of 0 and scales of 1.
        """
        ones = torch.ones(columns, dtype=torch.float64)
        return cls(torch.zeros_like(ones), ones)

    @classmethod
    def min_max(cls, x: Tensor, low: float = 0.0, high: float = 1.0) -> Self:
        """A scaler that maps the range of each column onto [low, high].

        Args:
            x: The rows that set the ranges, [rows, columns].
            low: Where a column's least value goes, and all of a constant column.
            high: Where its greatest value goes.

        Returns:
            A scaler with the dtype and the device of x.
        """
        least, most = x.detach().aminmax(dim=0)
        scale = torch.where(most > least, (most - least) / (high - low), 1)
        return cls(least - low * scale, scale)

    def forward(self, x: Tensor) -> Tensor:
        """Scale.

        Args:
            x: Values in their own units, [..., columns].

        Returns:
            The scaled values.
        """
        return (x - self.offset) / self.scale

    def inverse(self, scaled: Tensor) -> Tensor:
        """Undo `forward`.

        Args:
            scaled: Scaled values, [..., columns].

        Returns:
            The values in their own units.
        """
        return scaled * self.scale + self.offset
