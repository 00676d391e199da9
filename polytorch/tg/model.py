"""A fitted predictor of the glass transition temperature."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from polytorch.errors import InputError
from polytorch.io.model_file import StoredModel
from polytorch.nn import MaskedMLP, MLPTensors, Scaler, masked_mlp
from polytorch.nn.mlp import activate_by_neuron
from polytorch.regression.domain import Domain
from polytorch.regression.radial import RadialNetwork, RadialTensors
from polytorch.regression.scaling import SCALERS
from polytorch.tg.descriptors import sets
from polytorch.tg.descriptors.batches import Row
from polytorch.tg.descriptors.environments import Fingerprint
from polytorch.tg.export import python_source
from polytorch.tg.inputs import Inputs

POSSIBLE_K = (50.0, 1000.0)  # no polymer's Tg lies outside
BATCH_ROWS = 512


class TgModel(StoredModel):
    """The median of one or more masked MLPs, averaged with an RBF network if it has one.

    `info` names the descriptors that varied in training, the `inputs`, and the `constants`.
    """

    task = "tg"
    shares: Tensor  # PaD on the training rows, [inputs]
    member_shares: Tensor  # the same for each MLP, [members, inputs]
    calibration: Tensor  # the 90% bound on an error, in units of `Domain.spread`

    def __init__(
        self,
        scalers: tuple[Scaler, Scaler],
        networks: MaskedMLP,
        radial: RadialNetwork | None,
        domain: Domain,
        info: Mapping[str, Any],
    ) -> None:
        super().__init__(info)
        self.inputs, self.output = scalers
        self.networks, self.radial, self.domain = networks, radial, domain
        members, inputs = len(networks.tensors.layers), len(info["inputs"])
        self.register_buffer("shares", domain.known.new_zeros(inputs))
        self.register_buffer("member_shares", domain.known.new_zeros(members, inputs))
        self.register_buffer("calibration", domain.known.new_tensor(math.nan))

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], info: dict[str, Any]) -> Self:
        if info["descriptor_version"] != sets.VERSION:
            version = info["descriptor_version"]
            raise InputError(f"it needs version {version} of the descriptors. Upgrade polytorch.")

        def part(name: str, fields: Sequence[str]) -> list[Tensor]:
            return [tensors[f"{name}.{field}"] for field in fields]

        inputs, output = SCALERS[info["scaling"]]
        radial = info["rbf_share"] and RadialTensors(*part("radial", RadialTensors._fields))
        model = cls(
            (inputs.identity(len(info["inputs"])), output.identity(1)),
            MaskedMLP(MLPTensors(*part("networks", MLPTensors._fields))),
            RadialNetwork(radial) if radial else None,
            Domain(*part("domain", ("known", "constants", "typical", "limit"))),
            info,
        )
        model.load_state_dict(tensors)
        model.estimate(Inputs.from_columns(pd.DataFrame(1.0, [0], model.columns), model.columns))
        return model

    @property
    def columns(self) -> list[str]:
        return [*self.info["inputs"], *self.info["constants"]]

    def forward(self, x: Tensor, fingerprints: Sequence[Fingerprint]) -> Tensor:
        """[rows, inputs] and a fingerprint a row -> Tg in K, [rows]"""
        return self.output.inverse(self.blend(self.inputs(x), fingerprints))

    def blend(self, scaled: Tensor, fingerprints: Sequence[Fingerprint]) -> Tensor:
        """`forward` between the scalers."""
        committee = self.committee(scaled)
        if self.radial is None:
            return committee
        return committee.lerp(self.radial(scaled, fingerprints), self.info["rbf_share"])

    def committee(self, scaled: Tensor) -> Tensor:
        return masked_mlp(scaled, self.networks.tensors, activate_by_neuron).nanquantile(0.5, dim=0)

    def predict(
        self, table: pd.DataFrame, progress: bool = False, processes: int = 1
    ) -> pd.DataFrame:
        """Tg with a 90% interval for each row's `smiles`, or for the columns it was trained on.

        `in_domain` is false for a polymer unlike those of the training rows. A row that gets no
        number keeps its place, with the reason in `note`. `progress` shows a bar for a long table.
        `processes` share thousands of SMILES; a script then needs `if __name__ == "__main__":`.
        """
        if self.info["descriptors"] is None:
            inputs = Inputs.from_columns(table, self.columns)
        else:
            inputs = Inputs.from_smiles(table, self.info["descriptors"], progress, processes)
        return self.estimate(inputs).drop(columns="spread").set_axis(table.index)

    def estimate(self, inputs: Inputs) -> pd.DataFrame:
        """`predict` for rows that are already described, with each one's `Domain.spread`."""
        starts = range(0, max(len(inputs.rows), 1), BATCH_ROWS)
        batches = [self._estimate(inputs[start : start + BATCH_ROWS]) for start in starts]
        return pd.concat(batches, ignore_index=True)

    def sensitivity(self) -> pd.Series:
        """Each input's PaD share in percent, largest first."""
        shares = pd.Series(self.shares.cpu().numpy(), self.info["inputs"], name="share_percent")
        return shares.rename_axis("input").sort_values(ascending=False, kind="stable")

    def to_python(self, member: int = 0) -> str:
        """One MLP, counted from the fittest, as the source of a function that needs only `math`."""
        members = len(self.member_shares)
        if not 0 <= member < members:
            raise InputError(f"No network {member}: the model's are numbered 0 to {members - 1}.")
        network = MLPTensors(*(tensor[member] for tensor in self.networks.tensors))
        return python_source(network, self.inputs, self.output, self.info)

    @torch.no_grad()
    def _estimate(self, inputs: Inputs) -> pd.DataFrame:
        values = self.shares.new_tensor(inputs.values[self.columns].to_numpy())
        x, constants = values.tensor_split([len(self.shares)], dim=1)
        predicted = self(x, inputs.fingerprints) if len(x) else x.new_zeros(0)
        distance, parts = self.domain(self.inputs(x), constants)
        outside = (distance > self.domain.limit).cpu().numpy()
        strangest = parts.argsort(dim=1, descending=True, stable=True)[:, :3].cpu().numpy()
        unlike = np.array(self.columns)[strangest]

        rows = zip(inputs.rows, predicted.tolist(), strict=True)
        refusals = [self._refusal(row, tg_K) for row, tg_K in rows]
        refused = np.array(refusals, dtype=bool)
        notes = [
            refusal or _caveats(row, names if far else [])
            for refusal, row, far, names in zip(refusals, inputs.rows, outside, unlike, strict=True)
        ]
        tg = np.where(refused, np.nan, predicted.cpu().numpy())
        spread = self.domain.spread(distance, predicted).cpu().numpy()
        half_width = float(self.calibration) * spread
        return pd.DataFrame(
            {
                "tg_K": tg,
                "tg_low_K": np.maximum(tg - half_width, 0),
                "tg_high_K": tg + half_width,
                "in_domain": ~refused & ~outside,
                "note": notes,
                "spread": spread,
            }
        )

    def _refusal(self, row: Row, tg_K: float) -> str:
        if row.unit and (unseen := row.unit.elements.difference(self.info["elements"])):
            return f"No training polymer contains {', '.join(sorted(unseen))}."
        if not row.fault and not POSSIBLE_K[0] < tg_K < POSSIBLE_K[1]:
            return "The model gives no possible Tg this far from its training rows."
        return row.fault


def _caveats(row: Row, unlike: Sequence[str]) -> str:
    caveats = [f"Unlike the training polymers, most in {', '.join(unlike)}."] if len(unlike) else []
    if row.unit and row.unit.has_stereo:
        caveats.append("The model does not use the stated stereochemistry.")
    return " ".join(caveats)
