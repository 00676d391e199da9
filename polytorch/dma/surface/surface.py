"""The moduli over temperature and frequency, with their uncertainty, in physical units."""

import math
from collections.abc import Mapping
from typing import Any, Self

import pandas as pd
import torch
from torch import Tensor

from polytorch.dma.surface.committee import Committee
from polytorch.dma.surface.grown import GrownNetwork
from polytorch.dma.surface.network import MODULI, NORMAL_90, Estimate, Network
from polytorch.dma.surface.region import Region
from polytorch.io.arrays import numbers
from polytorch.io.model_file import StoredModel
from polytorch.nn import Scaler

CONDITIONS = ("temperature_K", "frequency_Hz")
OUTPUTS = ("storage_Pa", "loss_Pa", "tan_delta")

BATCH_ROWS = 1024  # evaluated at once, so that memory does not grow with the rows


class Surface(StoredModel):
    """From temperature, frequency and the further inputs in `info` to the moduli.

    Methods that take `conditions` want [rows, (K, Hz, further inputs)], in the model's dtype and on
    its device.
    """

    task = "dma"

    def __init__(
        self,
        network: Network,
        inputs: Scaler,
        outputs: Scaler,
        region: Region,
        info: Mapping[str, Any],
    ) -> None:
        super().__init__(info)
        self.log_space = bool(info["log_space"])
        self.network, self.inputs, self.outputs, self.region = network, inputs, outputs, region

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], info: dict[str, Any]) -> Self:
        kind = Committee if "network.centres" in tensors else GrownNetwork
        network = kind.shaped_like({k.removeprefix("network."): v for k, v in tensors.items()})
        region = Region(*(tensors[f"region.{name}"] for name in ("box", "varied", "outline")))
        inputs = Scaler.identity(len(CONDITIONS) + len(info["inputs"]))
        model = cls(network, inputs, Scaler.identity(len(tensors["outputs.scale"])), region, info)
        model.load_state_dict(tensors)
        model(torch.ones_like(region.box))
        return model

    @classmethod
    def migrated(
        cls, tensors: dict[str, Tensor], info: dict[str, Any], stored_format: int
    ) -> tuple[dict[str, Tensor], dict[str, Any]]:
        half_width = tensors.pop("half_width")
        if "network.centres" not in tensors:
            tensors["network.half_width"] = half_width
        return tensors, info

    @property
    def columns(self) -> list[str]:
        """What a row to predict must give."""
        return [*CONDITIONS, *self.info["inputs"]]

    @property
    def neurons(self) -> int:
        """The number of the network's centres."""
        return self.network.neurons

    def forward(self, conditions: Tensor) -> Tensor:
        """[rows, (K, Hz, further inputs)] -> [rows, (storage in Pa, loss in Pa, tan δ)]"""
        return with_tan_delta(self.unscale(self.scaled(conditions)))

    def scaled(self, conditions: Tensor) -> Tensor:
        """The network's own outputs."""
        x = self.encode(conditions)
        if torch.compiler.is_compiling():  # a loop over batches would fix the number of rows
            return self.network(x)
        return torch.cat([self.network(batch) for batch in x.split(BATCH_ROWS)])

    def encode(self, conditions: Tensor) -> Tensor:
        """The network's own inputs."""
        return self.inputs(log_frequency(conditions) if self.log_space else conditions)

    def scale(self, values: Tensor) -> Tensor:
        """Measured storage, loss and tan δ as the network should give them."""
        values = values[:, : len(self.outputs.scale)]
        return self.outputs(values.log() if self.log_space else values)

    def unscale(self, scaled: Tensor) -> Tensor:
        """The inverse of `scale`."""
        values = self.outputs.inverse(scaled)
        return values.exp() if self.log_space else values

    @torch.no_grad()
    def predict(self, table: pd.DataFrame, extrapolate: bool = False) -> pd.DataFrame:
        """The moduli and tan δ, with 90% intervals for a new measurement of each modulus.

        Args:
            table: `temperature_K`, `frequency_Hz` and any further inputs of the fit.
            extrapolate: Give values everywhere. Otherwise they are empty more than a decade in
                frequency or 5% of the span in temperature beyond the measured region.

        Returns:
            For each row, `storage_Pa`, `loss_Pa`, `tan_delta`, the intervals' ends, and `in_range`,
            which is false outside the measured region.
        """
        conditions = conditions_of(table, self.info["inputs"], blanks=True).to(self.region.box)
        scaled, variance, noise = self._estimate(conditions)
        margin = torch.zeros_like(scaled)
        margin[:, :MODULI] = NORMAL_90 * (variance + noise).sqrt()
        low, high = self.unscale(scaled - margin), self.unscale(scaled + margin)
        columns = dict(zip(OUTPUTS, with_tan_delta(self.unscale(scaled)).T, strict=True))
        for i, modulus in enumerate(("storage", "loss")):
            columns |= {f"{modulus}_low_Pa": low[:, i], f"{modulus}_high_Pa": high[:, i]}

        in_range, in_reach = self.region(log_frequency(conditions))
        if not extrapolate:
            columns = {name: value.where(in_reach, math.nan) for name, value in columns.items()}
        columns["in_range"] = in_range
        return pd.DataFrame({k: v.cpu().numpy() for k, v in columns.items()}, index=table.index)

    @torch.no_grad()
    def deviation(self, conditions: Tensor) -> Tensor:
        """The standard deviation of the surface's logarithm, [rows, (storage, loss, tan δ)]."""
        scaled, variance, _ = self._estimate(conditions)
        return _with_sum(variance.nan_to_num().T * self._log_slopes(scaled).square()).sqrt().T

    @torch.no_grad()
    def noise(self, conditions: Tensor) -> Tensor:
        """Like `deviation`, but of one measurement about the surface."""
        scaled, _, noise = self._estimate(conditions)
        return _with_sum(noise.T * self._log_slopes(scaled).square()).sqrt().T

    @torch.no_grad()
    def covariance(self, conditions: Tensor) -> Tensor:
        """Of the surface's logarithm, [(storage, loss, tan δ), rows, rows].

        It is zero for the paper's network, which has no posterior.
        """
        slopes = self._log_slopes(self.scaled(conditions))
        covariance = self.network.covariance(self.encode(conditions))
        return _with_sum(covariance * slopes[:, :, None] * slopes[:, None])

    @torch.no_grad()
    def samples(self, conditions: Tensor, count: int, seed: int = 0) -> Tensor:
        """Draw surfaces from the posterior, at a cost that grows as the cube of the rows.

        Args:
            conditions: Where the surfaces are evaluated.
            count: How many are drawn.
            seed: Of the random numbers.

        Returns:
            Their logarithms, [count, rows, (storage, loss, tan δ)].
        """
        variances, directions = torch.linalg.eigh(self.covariance(conditions)[:MODULI])
        generator = torch.Generator().manual_seed(seed)
        normal = torch.randn(MODULI, len(conditions), count, generator=generator).to(conditions)
        storage, loss = directions @ (variances.clamp(min=0).sqrt()[..., None] * normal)
        errors = torch.stack([storage, loss, loss - storage]).permute(2, 1, 0)
        return self(conditions).clamp(min=torch.finfo(errors.dtype).eps).log() + errors

    def _estimate(self, conditions: Tensor) -> Estimate:
        batches = map(self.network.estimate, self.encode(conditions).split(BATCH_ROWS))
        return Estimate(*map(torch.cat, zip(*batches, strict=True)))

    def _log_slopes(self, scaled: Tensor) -> Tensor:
        """The change in each log modulus for a unit of the network's output, [moduli, rows]."""
        values = torch.ones_like(scaled) if self.log_space else self.unscale(scaled)
        return (self.outputs.scale / values)[:, :MODULI].T


def _with_sum(variances: Tensor) -> Tensor:
    """To those of log storage and log loss, which are independent, add that of log tan δ."""
    return torch.cat([variances, variances.sum(dim=0, keepdim=True)])


def conditions_of(table: pd.DataFrame, inputs: list[str], blanks: bool = False) -> Tensor:
    """[rows, (K, Hz, further inputs)]"""
    parts = numbers(table, CONDITIONS, positive=True, blanks=blanks)
    further = numbers(table, inputs, blanks=blanks)
    return torch.cat([torch.from_numpy(parts), torch.from_numpy(further)], dim=1)


def log_frequency(conditions: Tensor) -> Tensor:
    """(K, Hz, ...) -> (K, decades, ...)"""
    return torch.cat([conditions[:, :1], conditions[:, 1:2].log10(), conditions[:, 2:]], dim=1)


def with_tan_delta(values: Tensor) -> Tensor:
    """Add the ratio of loss to storage as a third column, unless there is one."""
    return values if values.shape[1] == 3 else torch.cat([values, values[:, 1:] / values[:, :1]], 1)
