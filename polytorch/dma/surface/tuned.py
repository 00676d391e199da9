"""The network of the `default` recipe, and its intervals."""

import math
from typing import Self

import torch
from torch import Tensor

from polytorch.dma.surface.covariance import KNOTS, Features, covariance_and_slope
from polytorch.dma.surface.envelope import Envelope
from polytorch.dma.surface.network import MODULI, NORMAL_90, Estimate, Network
from polytorch.dma.surface.process import Process


class TunedNetwork(Network):
    """Two Gaussian processes: log storage, and what that leaves unexplained of log loss.

    Between isotherms that lie far apart, most of the error is in the shift, so the intervals carry
    its uncertainty as well as that of the heads.
    """

    coupling: Tensor  # scaled loss is the second process plus this much of the first
    slope_covariance: Tensor  # [knots, knots], the uncertainty of the shift's slopes
    weight_response: Tensor  # [moduli, centres, knots], how the heads would follow the slopes
    inflation: Tensor  # of the variance, since the widths and gains were fitted to the same rows
    max_half_width: Tensor  # [moduli]: a surface that is less certain than this gives no value

    def __init__(self, process: Process, envelope: Envelope) -> None:
        super().__init__()
        self.process, self.envelope = process, envelope
        self.register_buffer("coupling", process.centres.new_zeros(()))
        self.register_buffer("slope_covariance", process.centres.new_zeros(KNOTS, KNOTS))
        self.register_buffer(
            "weight_response", process.centres.new_zeros(MODULI, self.neurons, KNOTS)
        )
        self.register_buffer("inflation", process.centres.new_ones(()))
        self.register_buffer("max_half_width", process.centres.new_full((MODULI,), math.inf))

    @classmethod
    def shaped_like(cls, tensors: dict[str, Tensor]) -> Self:
        process = Process.shaped_like(tensors, "process.")
        envelope = Envelope(process.centres, process.counts.T, [0, 0], tensors["envelope.scale"])
        return cls(process, envelope)

    @property
    def neurons(self) -> int:
        return len(self.process.centres)

    def forward(self, x: Tensor) -> Tensor:
        """[rows, inputs] -> [rows, moduli]"""
        return self.envelope(x, couple(self.process(x), self.coupling))

    def estimate(self, x: Tensor) -> Estimate:
        process = self.process
        rows, centres = process.features(x)
        hidden, response = self.hidden_and_response(x, rows, centres)
        values = self.envelope(x, couple(process.head(hidden), self.coupling))

        of_heads = couple(process.variance(rows, hidden), self.coupling.square())
        surface = self.inflation * (of_heads + self.shift_variance(hidden, response))
        noise = couple(process.noise(x, rows), self.coupling.square())

        supported = (NORMAL_90 * surface.sqrt() <= self.max_half_width).all(dim=1)
        return Estimate(values, NORMAL_90 * (surface + noise).sqrt(), supported)

    def shift_variance(self, hidden: list[Tensor], response: Tensor) -> Tensor:
        """What the uncertainty of the shift adds to the outputs' variance, [rows, moduli]."""
        by_heads = torch.stack([hidden[i] @ self.weight_response[i] for i in range(MODULI)], -1)
        response = couple(response + by_heads, self.coupling)
        return (response * (self.slope_covariance @ response)).sum(dim=1)

    def hidden_and_response(
        self, x: Tensor, rows: Features, centres: Features
    ) -> tuple[list[Tensor], Tensor]:
        """The activations at x, and each process's derivative by the slopes with its head fixed.

        The shift moves the rows and the centres along the master group's frequency. The derivative
        is [rows, knots, moduli].
        """
        process, hidden, responses = self.process, [], []
        at_rows, at_centres = (
            process.hyperparameters.shift_basis(z).T for z in (x, process.centres)
        )
        for i in range(MODULI):
            activations, slope = covariance_and_slope(rows.at(i), centres.at(i))
            slope *= rows.points[i, 0, 1, :, None] - centres.points[i, 0, 1]
            weight = process.weight[i, :, None]
            moved = slope @ (weight * at_centres) - (slope @ weight) * at_rows
            hidden.append(activations)
            responses.append(2 * moved / process.widths[i, 0, 1])
        return hidden, torch.stack(responses, dim=-1)


def couple(values: Tensor, coupling: Tensor) -> Tensor:
    """[..., moduli] with so much of the first added to the second."""
    storage, rest = values.unbind(dim=-1)
    return torch.stack([storage, rest + coupling * storage], dim=-1)
