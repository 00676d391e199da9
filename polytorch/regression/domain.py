"""How unlike the training rows a row is, and how much that widens its interval."""

import math
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from polytorch.regression.blocks import by_blocks
from polytorch.regression.radial import squared_distances

BLOCK_ROWS = 512
COARSE_FAMILIAR = 0.98  # the share of the training rows that lie in the coarse domain
SAME = 1e-5  # a distance below this is rounding error


class Position(NamedTuple):
    distance: Tensor  # [rows]
    parts: Tensor  # [rows, inputs + constants]: how much of it lies along each column
    nearest: Tensor  # [rows], an index into `Domain.known`


class Domain(nn.Module):
    """The distance to the nearest of some known points, in scaled inputs.

    A regressor's fine domain knows the training rows. Its coarse one knows only their mean.
    """

    known: Tensor  # [points, inputs]
    constants: Tensor  # the value of each column that all training rows share
    typical: Tensor  # the median distance of a training row
    limit: Tensor  # a row that lies farther is out of domain
    floor: Tensor
    calibration: Tensor  # the 90% bound on an error, in units of `spread`; NaN if unknown

    FIELDS = ("known", "constants", "typical", "limit", "floor", "calibration")

    def __init__(self, *tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in zip(self.FIELDS, tensors, strict=True):
            self.register_buffer(name, tensor)

    @classmethod
    def fitted(cls, known: Tensor, constants: Tensor, distances: Tensor, familiar: float) -> Self:
        """The domain that takes in a share `familiar` of rows at these distances. Uncalibrated."""
        apart = distances[distances > SAME]  # rows can differ in their fingerprints alone
        apart = apart if len(apart) else torch.ones_like(distances)
        unknown = known.new_full([2], math.nan)
        return cls(known, constants, apart.median(), apart.quantile(familiar), *unknown)

    def forward(self, x: Tensor, constants: Tensor) -> Position:
        """Locate rows by their scaled inputs and their values of the constant columns.

        The model knows nothing of a column that never varied, so another value there is enough to
        put a row outside.
        """
        nearest = squared_distances(x, self.known).nan_to_num(math.inf).argmin(dim=1)
        new = ~torch.isclose(constants, self.constants)
        novelty = 1.01 * self.limit * new / new.sum(dim=1, keepdim=True).clamp(min=1).sqrt()
        parts = torch.cat([(x - self.known[nearest]).abs(), novelty], dim=1)
        return Position(torch.linalg.vector_norm(parts, dim=1), parts, nearest)

    def spread(self, distance: Tensor) -> Tensor:
        """How errors grow with distance, up to the factor that calibration finds.

        A training row is not known exactly either, so `floor` times the typical distance is added
        to every distance, in quadrature.
        """
        return (distance / self.typical).hypot(self.floor)


def distances_from_others(x: Tensor, groups: Tensor, known: Tensor) -> Tensor:
    """Each row's distance to the nearest of the rows numbered `known` that is of another group."""
    points, theirs = x[known], groups[known]

    def nearest(rows: slice) -> Tensor:
        squared = squared_distances(x[rows], points)
        return squared.masked_fill_(groups[rows, None] == theirs, math.inf).amin(dim=1)

    return by_blocks(nearest, len(x), BLOCK_ROWS).sqrt().nan_to_num(posinf=0)
