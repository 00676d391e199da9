"""A table's rows as a model's inputs: descriptors of its SMILES, or its own columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch

from polytorch.io.arrays import numbers_or_faults, require_columns
from polytorch.regression.features import Features
from polytorch.tg.descriptors import sets
from polytorch.tg.descriptors.batches import Described, Row, described

QUICK_ROWS = 300  # about a second's work, which needs no progress bar


@dataclass(frozen=True)
class Inputs:
    """One entry a row. A row that has a fault has no values."""

    values: pd.DataFrame
    rows: list[Row]

    @classmethod
    def from_smiles(
        cls, table: pd.DataFrame, descriptor_set: str, progress: bool = False, processes: int = 1
    ) -> Self:
        require_columns(table, ["smiles"])
        smiles = table["smiles"].astype(object).where(table["smiles"].notna(), "").tolist()
        results: Iterable[Described] = described(smiles, descriptor_set, processes)
        if progress and len(table) > QUICK_ROWS:
            from rich.console import Console
            from rich.progress import track

            results = track(results, "polymers", len(table), console=Console(stderr=True))
        names = sets.names(descriptor_set)
        values, rows = np.full((len(table), len(names)), np.nan), []
        for i, (found, row) in enumerate(results):
            if found:
                values[i] = found
            rows.append(row)
        return cls(pd.DataFrame(values, columns=list(names)), rows)

    @classmethod
    def from_columns(cls, table: pd.DataFrame, names: Sequence[str]) -> Self:
        values, faults = numbers_or_faults(table, names)
        return cls(pd.DataFrame(values, columns=list(names)), [Row(None, {}, f) for f in faults])

    def __getitem__(self, rows: np.ndarray | slice) -> "Inputs":
        kept = np.arange(len(self.rows))[rows]
        return Inputs(self.values.iloc[kept], [self.rows[i] for i in kept])

    def features(self, redundant: bool = False) -> Features:
        values, fingerprints = self.values, [row.fingerprint for row in self.rows]
        return Features(
            torch.tensor(values.to_numpy()), list(values.columns), fingerprints, redundant
        )
