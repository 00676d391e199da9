"""The units at hand, with their limits and prices, checked."""

import logging
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from polytorch.errors import InputError
from polytorch.io.arrays import numbers, require_columns
from polytorch.tg.chemistry.notations import MONOMER
from polytorch.tg.copolymers import compositions
from polytorch.tg.copolymers.compositions import Polymer
from polytorch.tg.copolymers.reading.structures import as_monomer
from polytorch.tg.copolymers.units import polymerisation
from polytorch.tg.model import TgModel

MAX_UNITS = 500
COLUMNS = ("smiles", "name", "min", "max", "price", "tg_K")


@dataclass(frozen=True)
class Stock:
    """`table` has `name`, `smiles`, `min`, `max`, and `price` and `tg_K`, which may be NaN."""

    table: pd.DataFrame
    polymers: list[Polymer]  # each unit's homopolymer
    ends: pd.DataFrame  # the model's predictions for them

    @classmethod
    def of(cls, units: pd.DataFrame, model: TgModel) -> Self:
        """Check a user's table. A unit for which there is no Tg is left out and named."""
        table = _checked(units)
        polymers = compositions.polymers(table.rename(columns={"tg_K": "tg_1_K"}))
        for number, polymer in enumerate(polymers, 1):
            if polymer.fault:
                raise InputError(f"Row {number} of the units: {polymer.fault}")
        found = pd.Series([polymer.components[0].unit for polymer in polymers])
        if (repeated := found.duplicated()).any():
            name = table["name"][repeated].iloc[0]
            raise InputError(f"{name} is listed more than once. Keep one row for each unit.")

        table["smiles"] = [polymer.components[0].text for polymer in polymers]
        ends = model.predict_homopolymers(table[["smiles"]])
        unknown = ends["tg_K"].isna() & table["tg_K"].isna()
        for row in np.flatnonzero(unknown):
            message = f"{table['name'][row]} has no Tg, so give one as tg_K. {ends['note'][row]}"
            if table["min"][row] > 0 or unknown.all():
                raise InputError(message)
            logging.getLogger(__name__).warning(f"Left out: {message}")
        return cls(table, polymers, ends).take(np.flatnonzero(~unknown & (table["max"] > 0)))

    def take(self, rows: np.ndarray) -> Self:
        table, ends = (part.iloc[rows].reset_index(drop=True) for part in (self.table, self.ends))
        return type(self)(table, [self.polymers[row] for row in rows], ends)

    @property
    def has_prices(self) -> bool:
        return bool(self.table["price"].notna().all())

    def compatible_sets(self, components: int) -> dict[str, Self]:
        """The units that can polymerise together, by their kind of main chain.

        Every recipe holds the units that have a `min`, so those leave only their own kind.
        """
        kinds = pd.Series([polymerisation(p.components[0].unit) for p in self.polymers])
        required = self.table["min"] > 0
        names = ", ".join(self.table["name"][required])
        if required.sum() > components:
            raise InputError(
                f"A unit with a min is in every recipe, and {required.sum()} have one ({names}). "
                f"Allow more than {components} components, or remove a min."
            )
        if kinds[required].nunique() > 1:
            raise InputError(f"{names} each have a min, but they cannot polymerise together.")
        sets = {}
        for kind in kinds[required].unique() if required.any() else kinds.unique():
            most, is_required = self.table["max"][kinds == kind], required[kinds == kind]
            others = most[~is_required].nlargest(components - is_required.sum())
            if most[is_required].sum() + others.sum() >= 1 - 1e-9:
                sets[kind] = self.take(np.flatnonzero(kinds == kind))
        if not sets:
            raise InputError(
                f"No {components} unit(s) that polymerise together can make up a whole within "
                "their max. Raise a max, or allow more components."
            )
        return sets


def _checked(units: pd.DataFrame) -> pd.DataFrame:
    require_columns(units, [])
    usual = {name.lower(): name for name in COLUMNS if name not in units}
    units = units.rename(columns=lambda name: usual.get(str(name).lower(), name))
    require_columns(units, ["smiles"])
    if unused := [str(name) for name in units.select_dtypes("number") if name not in COLUMNS]:
        logging.getLogger(__name__).warning(
            f"A design does not use {', '.join(unused)}. It takes {', '.join(COLUMNS)}."
        )
    if not 0 < len(units) <= MAX_UNITS:
        raise InputError(f"A design takes 1 to {MAX_UNITS} units; the table has {len(units)}.")
    units = units.reset_index(drop=True)
    names = units.get("name", units["smiles"])
    table = pd.DataFrame({"name": names.where(~names.map(compositions.is_blank), units["smiles"])})
    table = table.astype(str).assign(smiles=units["smiles"].fillna("").astype(str).map(as_monomer))
    table["name"] = table["name"].str.removeprefix(MONOMER)
    for name, blank in {"min": 0.0, "max": 1.0, "price": np.nan, "tg_K": np.nan}.items():
        table[name] = numbers(units, [name], blanks=True)[:, 0] if name in units else np.nan
        table[name] = table[name].fillna(blank)

    least, most, price = table["min"], table["max"], table["price"]
    for is_faulty, complaint in (
        ((least < 0) | (most > 1) | (least > most), "needs 0 ≤ min ≤ max ≤ 1, as mass fractions"),
        (
            price.isna() & bool(price.notna().any()),
            "has no price. Give one for every unit or for none",
        ),
        (price < 0, "has a negative price"),
    ):
        if is_faulty.any():
            raise InputError(f"{table['name'][is_faulty].iloc[0]} {complaint}.")
    if least.sum() > 1 + 1e-9:
        raise InputError(f"The values of min add up to {least.sum():.4g}, which is more than 1.")
    return table
