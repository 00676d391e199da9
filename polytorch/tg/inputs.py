"""A table's rows as a model's inputs: descriptors of its SMILES, or its own columns."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from polytorch.errors import InputError
from polytorch.io.arrays import numbers_or_faults, require_columns
from polytorch.regression.features import Features
from polytorch.tg import stereo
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

    def with_columns(self, table: pd.DataFrame, names: Sequence[str]) -> "Inputs":
        """These descriptors, followed by numeric columns of the table that they describe."""
        if not names:
            return self
        if taken := self.values.columns.intersection(list(names)).tolist():
            raise InputError(f"The column {taken[0]} has the name of a descriptor. Rename it.")
        further = Inputs.from_columns(table, names)
        rows = [
            a._replace(fault=a.fault or b.fault)
            for a, b in zip(self.rows, further.rows, strict=True)
        ]
        return Inputs(self.values.join(further.values), rows)

    def with_stereochemistry(self, table: pd.DataFrame) -> "Inputs":
        """Add the effect of what each SMILES states, and of any column `meso_fraction`."""
        cells = table.get("meso_fraction", [None] * len(table))
        return replace(self, rows=list(map(_with_effect, self.rows, cells)))

    def __getitem__(self, rows: np.ndarray | slice) -> "Inputs":
        kept = np.arange(len(self.rows))[rows]
        return Inputs(self.values.iloc[kept], [self.rows[i] for i in kept])

    def __add__(self, other: "Inputs") -> "Inputs":
        values = pd.concat([self.values, other.values], ignore_index=True)
        return Inputs(values, self.rows + other.rows)

    @property
    def shifts_K(self) -> np.ndarray:
        """What stated stereochemistry adds to each row's Tg."""
        return np.array([row.effect.shift_K for row in self.rows], dtype=float)

    def features(self, redundant: bool = False) -> Features:
        values, fingerprints = self.values, [row.fingerprint for row in self.rows]
        return Features(
            torch.tensor(values.to_numpy()), list(values.columns), fingerprints, redundant
        )


def _with_effect(row: Row, meso_cell: Any) -> Row:
    if row.fault or not row.unit:
        return row
    meso = math.nan
    if not (pd.isna(meso_cell) or str(meso_cell).strip() == ""):
        meso = float(pd.to_numeric(str(meso_cell).replace(",", "."), errors="coerce"))
        if not 0 <= meso <= 1:
            return row._replace(fault=f"meso_fraction is '{meso_cell!s:.40}', not from 0 to 1.")
    return row._replace(effect=stereo.effect(row.unit, meso))
