"""A fitted DMA surface."""

import math
from collections.abc import Mapping
from typing import Any, Self

import pandas as pd
import torch
from torch import Tensor, nn

from polytorch.dma.surface.committee import Committee
from polytorch.dma.surface.region import Region
from polytorch.io.arrays import numbers
from polytorch.io.model_file import StoredModel
from polytorch.nn import RBFNetwork, Scaler

CONDITIONS = ("temperature_K", "frequency_Hz")
OUTPUTS = ("storage_Pa", "loss_Pa", "tan_delta")

NORMAL_90 = 1.645  # standard deviations either side
BATCH_ROWS = 1024


class DmaModel(StoredModel):
    """From temperature, frequency and the further inputs in `info` to the moduli."""

    task = "dma"
    half_width: Tensor  # of a lone network's 90% intervals, in scaled units, [2]

    def __init__(
        self,
        network: Committee | RBFNetwork,
        inputs: Scaler,
        outputs: Scaler,
        region: Region,
        info: Mapping[str, Any],
    ) -> None:
        super().__init__(info)
        self.log_space = bool(info["log_space"])
        self.network, self.inputs, self.outputs, self.region = network, inputs, outputs, region
        self.register_buffer("half_width", region.box.new_full((2,), math.nan))

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], info: dict[str, Any]) -> Self:
        outputs = len(tensors["outputs.scale"])
        network: Committee | RBFNetwork
        if (centres := tensors.get("network.centres")) is not None:
            network = Committee(centres, centres.new_ones(2), centres.new_ones(()))
        else:
            network = RBFNetwork(tensors["network.hidden.centres"], outputs=outputs)
        region = Region(*(tensors[f"region.{name}"] for name in ("box", "varied", "outline")))
        inputs = Scaler.identity(len(CONDITIONS) + len(info["inputs"]))
        model = cls(network, inputs, Scaler.identity(outputs), region, info)
        model.load_state_dict(tensors)
        model(torch.ones_like(region.box))
        return model

    @property
    def columns(self) -> list[str]:
        """What a row to predict must give."""
        return [*CONDITIONS, *self.info["inputs"]]

    @property
    def neurons(self) -> int:
        network = self.network
        return network.neurons if isinstance(network, Committee) else len(network.weight)

    def forward(self, conditions: Tensor) -> Tensor:
        """[rows, (K, Hz, further inputs)] -> [rows, (storage in Pa, loss in Pa, tan δ)]"""
        return with_tan_delta(self.unscale(self.scaled(conditions)))

    def scaled(self, conditions: Tensor) -> Tensor:
        """The network's own outputs."""
        return torch.cat([self.network(x) for x in self.encode(conditions).split(BATCH_ROWS)])

    def encode(self, conditions: Tensor) -> Tensor:
        """The network's own inputs."""
        return self.inputs(log_frequency(conditions) if self.log_space else conditions)

    def scale(self, values: Tensor) -> Tensor:
        """Measured storage, loss and tan δ as the network should give them."""
        values = values[:, : len(self.outputs.scale)]
        return self.outputs(values.log() if self.log_space else values)

    def unscale(self, scaled: Tensor) -> Tensor:
        values = self.outputs.inverse(scaled)
        return values.exp() if self.log_space else values

    @torch.no_grad()
    def predict(self, table: pd.DataFrame, extrapolate: bool = False) -> pd.DataFrame:
        """Moduli with 90% intervals for each row's `temperature_K` and `frequency_Hz`.

        `in_range` is false outside the measured region. Values are empty more than a decade in
        frequency or 5% of the span in temperature beyond it, unless `extrapolate` is set.
        """
        conditions = conditions_of(table, self.info["inputs"], blanks=True).to(self.half_width)
        scaled, margin = self._with_margin(conditions)
        low, high = self.unscale(scaled - margin), self.unscale(scaled + margin)
        columns = dict(zip(OUTPUTS, with_tan_delta(self.unscale(scaled)).T, strict=True))
        for i, modulus in enumerate(("storage", "loss")):
            columns |= {f"{modulus}_low_Pa": low[:, i], f"{modulus}_high_Pa": high[:, i]}

        in_range, in_reach = self.region(log_frequency(conditions))
        if not extrapolate:
            columns = {name: value.where(in_reach, math.nan) for name, value in columns.items()}
        columns["in_range"] = in_range
        return pd.DataFrame({k: v.cpu().numpy() for k, v in columns.items()}, index=table.index)

    def transitions(self) -> pd.DataFrame:
        """Each relaxation's temperatures at each measured frequency, and its activation energy.

        `attrs["definitions"]` says what each column means.
        """
        from polytorch.dma.analysis.transitions import transitions

        return transitions(self)

    def _with_margin(self, conditions: Tensor) -> tuple[Tensor, Tensor]:
        """The network's outputs, and the half-widths of their intervals."""
        if not isinstance(self.network, Committee):
            scaled = self.scaled(conditions)
            return scaled, nn.functional.pad(self.half_width, (0, scaled.shape[1] - 2))
        parts = [self.network.estimate(x) for x in self.encode(conditions).split(BATCH_ROWS)]
        scaled, surface, noise = map(torch.cat, zip(*parts, strict=True))
        return scaled, NORMAL_90 * (surface + noise).sqrt()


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
