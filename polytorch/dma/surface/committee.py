"""The default DMA model's networks, which answer by their median."""

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import torch
from torch import Tensor, nn

from polytorch.dma.surface.covariance import Design, Features, Kernel
from polytorch.dma.surface.network import MODULI, Estimate, Network
from polytorch.nn.multiscale import squared_distances

# The freer designs are the more accurate, but now and then one of them overshoots between two
# isotherms. The median of three ignores that one, where their mean would not.
DESIGNS = (Design(False, False, False), Design(True, False, False), Design(True, True, True))


class Committee(Network):
    """Three RBF networks on the same centres, from scaled inputs to the two scaled log moduli."""

    centres: Tensor  # [centres, inputs]
    counts: Tensor  # [moduli, centres]: the rows that each stands for; none if it is wild
    scatter: Tensor  # [moduli, centres]: variance beyond the noise, as where replicates part

    def __init__(self, centres: Tensor, span: Tensor, gap: Tensor) -> None:
        super().__init__()
        self.kernels = nn.ModuleList(
            Kernel(design, centres.shape[1], span.clone(), gap.clone()) for design in DESIGNS
        )
        self.register_buffer("centres", centres)
        self.register_buffer("counts", centres.new_ones(MODULI, len(centres)))
        self.register_buffer("scatter", centres.new_zeros(MODULI, len(centres)))
        self.weight = nn.Parameter(centres.new_zeros(len(DESIGNS), MODULI, len(centres)))

    @classmethod
    def shaped_like(cls, tensors: dict[str, Tensor]) -> Self:
        return cls(tensors["centres"], tensors["kernels.0.span"], tensors["kernels.0.gap"])

    @property
    def members(self) -> list[Kernel]:
        return [kernel for kernel in self.kernels if isinstance(kernel, Kernel)]

    @property
    def neurons(self) -> int:
        return MODULI * len(self.centres) * sum(kernel.gaussians for kernel in self.members)

    def forward(self, x: Tensor) -> Tensor:
        """[rows, inputs] -> [rows, moduli]"""
        votes = [
            hidden @ weight
            for (_, hidden), weight in zip(self._hidden(x), self.weight.flatten(0, 1), strict=True)
        ]
        return torch.stack(votes).unflatten(0, (-1, MODULI)).median(dim=0).values.T

    def estimate(self, x: Tensor) -> Estimate:
        """The surface, its variance, and that of a measurement about it, each [rows, moduli].

        The surface's variance counts the networks' disagreement and each one's own uncertainty.
        """
        parts = []
        for (rows, hidden), weight, factor in zip(
            self._hidden(x), self.weight.flatten(0, 1), self._factors, strict=True
        ):
            known = whiten(factor.to(x), hidden).square().sum(dim=1)
            parts.append(torch.stack([hidden @ weight, rows.variance - known, rows.noise]))
        votes, surface, noise = torch.stack(parts).unflatten(0, (-1, MODULI)).permute(2, 0, 3, 1)
        disagreement = (votes - votes.mean(dim=0)).square().sum(dim=0) / (len(votes) - 1)
        surface, noise = surface.clamp(min=0).mean(dim=0), noise.median(dim=0).values
        nearness = (squared_distances(x, self.centres) + 1e-9) ** -3
        scatter = nearness @ self.scatter.T / nearness.sum(dim=1, keepdim=True)
        return Estimate(votes.median(dim=0).values, surface + disagreement, noise + scatter)

    def covariance(self, x: Tensor) -> Tensor:
        """How the surface's errors at x go together, [moduli, rows, rows]."""
        kernels = [kernel for kernel in self.members for _ in range(MODULI)]
        parts = []
        for (rows, hidden), kernel, factor in zip(
            self._hidden(x), kernels, self._factors, strict=True
        ):
            known = whiten(factor.to(x), hidden)
            parts.append(kernel(rows, rows) - known @ known.T)
        return torch.stack(parts).unflatten(0, (-1, MODULI)).mean(dim=0)

    def factor(self, kernel: Kernel, centres: Features, modulus: int) -> Tensor:
        """The Cholesky factor of the centres' covariance, where each is the mean of its rows.

        A thousandth of the noise never averages out, and a centre without rows says nothing.
        """
        noise = (centres.noise + self.scatter[modulus]) / self.counts[modulus].clamp(1e-20, 1e3)
        return torch.linalg.cholesky(kernel(centres, centres) + torch.diag(noise))

    def _hidden(self, x: Tensor) -> Iterator[tuple[Features, Tensor]]:
        """The rows' features and the centres' activations, by network and then by modulus."""
        for kernel in self.members:
            for both in kernel.features(torch.cat([x, self.centres])):
                rows = both.rows(slice(len(x)))
                yield rows, kernel(rows, both.rows(slice(len(x), None)))

    @cached_property
    @torch.no_grad()
    def _factors(self) -> list[Tensor]:
        """Made on first use, as they would be most of a model file."""
        return [
            self.factor(kernel, centres, modulus)
            for kernel in self.members
            for modulus, centres in enumerate(kernel.features(self.centres))
        ]


def whiten(factor: Tensor, hidden: Tensor) -> Tensor:
    """Activations, [rows, centres], in the basis in which the centres are uncorrelated."""
    return torch.linalg.solve_triangular(factor.T, hidden, upper=True, left=False)
