"""An RBF network for each modulus that is the mean of a Gaussian process."""

from typing import Self

import torch
from torch import Tensor, nn

from polytorch.dma.surface.covariance import MATERN, Features, Hyperparameters, Profiles, covariance
from polytorch.dma.surface.network import MODULI
from polytorch.nn import gaussian_process
from polytorch.nn.multiscale import squared_distances


class Process(nn.Module):
    """Neurons on `centres`, [centres, inputs], and a linear head for each modulus.

    With the penalty wᵀKw on the head, the network is the mean of a Gaussian process with covariance
    K. That gives the neurons' shape a likelihood, and the outputs a variance.
    """

    centres: Tensor
    widths: Tensor  # and the other `Hyperparameters`, each under its own name
    counts: Tensor  # [moduli, centres]: the rows that each stands for; none if it is an outlier
    scatter: Tensor  # [moduli, centres]: variance beyond the noise, as where replicates part

    def __init__(
        self, centres: Tensor, hyperparameters: Hyperparameters, profiles: Profiles = MATERN
    ) -> None:
        super().__init__()
        self.profiles = profiles
        for name, value in hyperparameters._asdict().items():
            self.register_buffer(name, value.clone())
        self.register_buffer("centres", centres.clone())
        self.register_buffer("counts", centres.new_ones(MODULI, len(centres)))
        self.register_buffer("scatter", centres.new_zeros(MODULI, len(centres)))
        self.weight = nn.Parameter(centres.new_zeros(MODULI, len(centres)))
        self._factored: tuple[Tensor, Tensor] | None = None

    @classmethod
    def shaped_like(
        cls, tensors: dict[str, Tensor], prefix: str, profiles: Profiles = MATERN
    ) -> Self:
        """A process into which the entries of a state dict under `prefix` can be loaded."""
        parts = (tensors[prefix + name] for name in Hyperparameters._fields)
        return cls(tensors[f"{prefix}centres"], Hyperparameters(*parts), profiles)

    @property
    def hyperparameters(self) -> Hyperparameters:
        return Hyperparameters(*(getattr(self, name) for name in Hyperparameters._fields))

    def forward(self, x: Tensor) -> Tensor:
        """[rows, inputs] -> [rows, moduli]"""
        return self.head(self.hidden(*self.features(x)))

    def features(self, x: Tensor) -> tuple[Features, Features]:
        """Those of rows x, and those of the centres."""
        return self.hyperparameters.features(x), self.hyperparameters.features(self.centres)

    def hidden(self, rows: Features, centres: Features) -> list[Tensor]:
        """The neurons' activations for each modulus, [rows, centres]."""
        return [covariance(rows.at(i), centres.at(i), self.profiles) for i in range(MODULI)]

    def head(self, hidden: list[Tensor]) -> Tensor:
        """The outputs, [rows, moduli], from the result of `hidden`."""
        return torch.stack([hidden[i] @ self.weight[i] for i in range(MODULI)], dim=1)

    def variance(self, rows: Features, hidden: list[Tensor]) -> Tensor:
        """The posterior variance of the outputs, [rows, moduli]."""
        whitened = map(gaussian_process.whiten, self.factors(), hidden)
        explained = torch.stack([torch.linalg.vector_norm(part, dim=1) for part in whitened])
        return (rows.variance - explained.square()).T.clamp(min=0)

    def noise(self, x: Tensor, rows: Features) -> Tensor:
        """The variance of a measurement, with the nearest centres' scatter: [rows, moduli]."""
        nearness = squared_distances(x, self.centres).add_(1e-9).pow_(3).reciprocal_()
        return rows.noise.T + nearness @ self.scatter.T / nearness.sum(dim=1, keepdim=True)

    @torch.no_grad()
    def factors(self) -> Tensor:
        """The result of `factorise`, which is kept for as long as the buffers hold the same values.

        It would be most of a model file, so it is not stored.
        """
        state = torch.cat([buffer.flatten() for buffer in self.buffers()])
        if not (self._factored and _identical(self._factored[0], state)):
            self._factored = state, self.factorise()
        return self._factored[1]

    def factorise(self) -> Tensor:
        """The Cholesky factors of the centres' covariance, where each is the mean of its rows.

        A thousandth of the noise never averages out, and a centre without rows says nothing.
        """
        centres = self.hyperparameters.features(self.centres)
        noise = (centres.noise + self.scatter) / self.counts.clamp(1e-20, 1e3)
        return gaussian_process.cholesky(
            torch.stack(self.hidden(centres, centres)) + noise.diag_embed()
        )


def _identical(a: Tensor, b: Tensor) -> bool:
    return (a.dtype, a.device) == (b.dtype, b.device) and torch.equal(a, b)
