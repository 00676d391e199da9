"""A fitted predictor of the glass transition temperature."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from polytorch.errors import InputError
from polytorch.io.model_file import StoredModel
from polytorch.regression import migration
from polytorch.regression.model import Regressor, is_private
from polytorch.regression.python_source import python_source
from polytorch.regression.target import Target
from polytorch.tg.descriptors import sets
from polytorch.tg.descriptors.batches import Row
from polytorch.tg.inputs import Inputs

POSSIBLE_K = (50.0, 1000.0)  # no polymer's Tg lies outside
TG = Target("tg", unit="K", transform="sqrt", possible=POSSIBLE_K, symbol="Tg")
_INPUTS_OF_SOURCE = {
    None: "each name in INPUTS",
    "paper": "the columns of `polytorch describe`",
    "default": "the columns of `polytorch describe --recipe default`",
}


class TgModel(StoredModel):
    """A `Regressor` on the descriptors of a repeat unit, or on a table's own columns."""

    task = "tg"

    def __init__(self, regressor: Regressor, info: Mapping[str, Any]) -> None:
        super().__init__({**info, **regressor.info})
        self.regressor = regressor

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor], info: dict[str, Any]) -> Self:
        if info["descriptor_version"] != sets.VERSION:
            version = info["descriptor_version"]
            raise InputError(f"it needs version {version} of the descriptors. Upgrade polytorch.")
        return cls(Regressor.from_tensors(tensors, "regressor.", TG, info), info)

    @classmethod
    def migrated(
        cls, tensors: dict[str, Tensor], info: dict[str, Any], stored_format: int
    ) -> tuple[dict[str, Tensor], dict[str, Any]]:
        tensors, info = migration.from_format_1(tensors, info)
        return {f"regressor.{name}": tensor for name, tensor in tensors.items()}, info

    def is_private(self, name: str) -> bool:
        return is_private(name)

    @property
    def columns(self) -> list[str]:
        return self.regressor.columns

    def predict(
        self, table: pd.DataFrame, progress: bool = False, processes: int = 1
    ) -> pd.DataFrame:
        """Tg with a 90% interval for each row's `smiles`, or for the columns it was trained on.

        Args:
            table: The polymers.
            progress: Show a bar for a long table.
            processes: How many share thousands of SMILES. With more than one, a script needs
                `if __name__ == "__main__":`.

        Returns:
            `tg_K`, `tg_low_K`, `tg_high_K`, `in_domain` and `note`, with the table's index. A row
            that gets no number keeps its place, with the reason in `note`.
        """
        estimates = self.estimate(self._inputs(table, progress, processes))
        results = estimates[["value", "low", "high", "in_domain", "note"]]
        return results.rename(columns=TG.columns).set_axis(table.index)

    def estimate(self, inputs: Inputs) -> pd.DataFrame:
        """`Regressor.estimate` of rows that are already described, with a `note` for each."""
        estimates = self.regressor.estimate(inputs.features())
        refusals = list(map(self._refusal, inputs.rows, estimates["value"]))
        refused = np.array(refusals, dtype=bool)
        estimates.loc[refused, ["value", "low", "high", "committee"]] = np.nan
        estimates["in_domain"] &= ~refused
        caveats = map(_caveats, inputs.rows, estimates["unlike"])
        return estimates.assign(note=[a or b for a, b in zip(refusals, caveats, strict=True)])

    def encode(self, table: pd.DataFrame) -> Tensor:
        """The rows of a table as the one tensor that `forward` takes, [rows, features]."""
        return self.regressor.encode(self._inputs(table).features())

    def forward(self, x: Tensor) -> Tensor:
        """Rows from `encode` -> Tg in K, [rows]. It passes `torch.export`, and checks no domain."""
        return self.regressor(x)

    def sensitivity(self) -> pd.Series:
        """Each input's PaD share in percent, largest first."""
        return self.regressor.sensitivity()

    def to_python(self, member: int = 0) -> str:
        """One MLP, counted from the fittest, as the source of a function that needs only `math`."""
        inputs = _INPUTS_OF_SOURCE[self.info["descriptors"]]
        purpose = f"Tg in kelvin, from a mapping that has {inputs}."
        return python_source(self.regressor, member, "tg_K", purpose)

    def _inputs(self, table: pd.DataFrame, progress: bool = False, processes: int = 1) -> Inputs:
        if self.info["descriptors"] is None:
            return Inputs.from_columns(table, self.columns)
        return Inputs.from_smiles(table, self.info["descriptors"], progress, processes)

    def _refusal(self, row: Row, tg_K: float) -> str:
        if row.unit and (unseen := row.unit.elements.difference(self.info["elements"])):
            return f"No training polymer contains {', '.join(sorted(unseen))}."
        if not row.fault and np.isnan(tg_K):
            return "The model gives no possible Tg this far from its training rows."
        return row.fault


def _caveats(row: Row, unlike: Sequence[str]) -> str:
    caveats = [f"Unlike the training polymers, most in {', '.join(unlike)}."] if unlike else []
    if row.unit and row.unit.has_stereo:
        caveats.append("The model does not use the stated stereochemistry.")
    return " ".join(caveats)
