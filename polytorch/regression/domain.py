"""How unlike the training polymers a polymer is."""

import math
from typing import Self

import torch
from torch import Tensor, nn

from polytorch.regression.radial import squared_distances

FAMILIAR = 0.9  # the share of the training polymers that would be in the domain of the others
# A polymer in the training table is not known exactly either: this much of the typical distance is
# added to every distance, in quadrature.
FLOOR = 0.75
BLOCK_ROWS = 512


class Domain(nn.Module):
    """The distance to the nearest training polymer, in scaled descriptors."""

    known: Tensor  # [polymers, inputs]
    constants: Tensor  # the value of each descriptor that all of them share
    typical: Tensor  # the median distance among them
    limit: Tensor

    def __init__(self, known: Tensor, constants: Tensor, typical: Tensor, limit: Tensor) -> None:
        super().__init__()
        self.register_buffer("known", known)
        self.register_buffer("constants", constants)
        self.register_buffer("typical", typical)
        self.register_buffer("limit", limit)

    @classmethod
    def around(cls, known: Tensor, constants: Tensor) -> tuple[Self, Tensor]:
        """The domain of different polymers, and each one's distance from the others."""
        nearest = [
            squared_distances(block, known).topk(2, largest=False).values[:, 1].sqrt()
            for block in known.split(BLOCK_ROWS)
        ]
        distances = torch.cat(nearest)
        apart = distances[distances > 1e-5]  # isomers can have equal descriptors
        apart = apart if len(apart) else torch.ones_like(distances)
        return cls(known, constants, apart.median(), apart.quantile(FAMILIAR)), distances

    def forward(self, x: Tensor, constants: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's distance, [rows], and its parts, [rows, inputs + constants].

        The model knows nothing of a descriptor that never varied, so another value there is enough
        to put a polymer outside.
        """
        nearest = self.known[squared_distances(x, self.known).nan_to_num(math.inf).argmin(dim=1)]
        new = ~torch.isclose(constants, self.constants)
        novelty = 1.01 * self.limit * new / new.sum(dim=1, keepdim=True).clamp(min=1).sqrt()
        parts = torch.cat([(x - nearest).abs(), novelty], dim=1)
        return torch.linalg.vector_norm(parts, dim=1), parts

    def spread(self, distance: Tensor, tg_K: Tensor) -> Tensor:
        """How errors grow with distance and with Tg, up to a factor that calibration finds."""
        return ((distance / self.typical).square() + FLOOR**2).sqrt() * tg_K.sqrt()
