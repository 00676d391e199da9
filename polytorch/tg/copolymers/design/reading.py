"""A file that lists the monomers or units at hand."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from polytorch.errors import InputError
from polytorch.io.tables.numbers import Notation, is_missing
from polytorch.io.tables.reading import FilePath
from polytorch.io.tables.units import find_unit
from polytorch.tg.copolymers.compositions import whole_of
from polytorch.tg.reading import read_polymers

EXAMPLE = Path(__file__).with_name("monomers.csv")

_WORKBOOKS = (".xls", ".xlsx", ".xlsm", ".ods")
_CURRENCY = re.compile(r"^[$€£¥] ?| ?[$€£¥%]$")
_LIMIT = r"(?:.*[\W_])?{}(?:imum)?(?![a-z]).*|(?:w|wt){}|{}"
_COLUMNS = {
    "name": re.compile(r"name|monomer(?:[ _]name)?|abbreviation"),
    "min": re.compile(_LIMIT.format("min", "min", "lower.*|at least.*")),
    "max": re.compile(_LIMIT.format("max", "max", "upper.*|at most.*")),
    "price": re.compile(r"(?:unit[ _])?(?:price|cost)s?(?![a-z]).*|(?:[$€£¥]|usd|eur) ?/ ?\w+"),
    "tg_K": re.compile(r"(?:homopolymer[ _])?t_?g(?![a-z]).*"),
}


def read_units(path: FilePath, temperature_unit: str | None = None, **options: Any) -> pd.DataFrame:
    """Read the units for `design`.

    Args:
        path: A table with a column of structures, or a bare list of them.
        temperature_unit: `K`, `C` or `F`, for a Tg column without a unit.
        **options: Those of `read_tg`.

    Returns:
        `smiles`, and of `name`, `min`, `max`, `price` and `tg_K` those that the file has.
    """
    given, place = read_polymers(path, needs_structures=True, **options), Path(path).name
    if "smiles" not in given:
        raise InputError(f"{place} needs one column of structures, with a row for each unit.")
    given = given[given["smiles"].map(is_missing).isna()].reset_index(drop=True)
    named = _named_columns(list(given.columns), place)
    # What the reader of polymers says of single columns is advice on training, so it is replaced.
    said = [text for text in given.attrs["left_out"] if " is not used. " not in text]
    if unused := given.columns.difference(["smiles", *named.values()]).tolist():
        said.append(f"{place}: a design does not use {', '.join(map(repr, unused))}.")
    taken = [f"{role}: column {name!r}." for role, name in named.items() if name != role]
    given.attrs |= {"left_out": said, "columns": given.attrs["columns"] + taken}
    units = given[["smiles"]].copy()
    if "name" in named:
        units["name"] = given[named.pop("name")]

    cells = {
        role: [_CURRENCY.sub("", cell) for cell in given[name]] for role, name in named.items()
    }
    notation = Notation.shown_by(cells.values()) or Notation(decimal=".")
    notation = Notation.named(options["decimal"]) if options.get("decimal") else notation
    for role, name in named.items():
        if None in (values := notation.read_all(cells[role])):
            cell = given[name][values.index(None)]
            raise InputError(f"{place}: {cell!r} in column {name!r} is not a number.")
        units[role] = np.array(values, dtype=float)

    if name := named.get("tg_K", ""):
        unit = find_unit(re.sub(r"(?i).*t_?g[\s_/,]*", "", name), "temperature")
        if not (unit := unit or find_unit(temperature_unit or "", "temperature")):
            raise InputError(f"{place}: {name!r} has no unit. Give one with --temperature-unit.")
        units["tg_K"] = unit.to_si(units["tg_K"])
    if limits := [role for role in ("min", "max") if role in named]:
        units[limits] = _as_fractions(units[limits], given[[named[r] for r in limits]], Path(path))
    return units


def _as_fractions(limits: pd.DataFrame, given: pd.DataFrame, path: Path) -> np.ndarray:
    """A % in a cell or in its column's name decides, and otherwise the size of the numbers."""
    shares, in_cell = limits.to_numpy(), given.map(lambda cell: "%" in cell).to_numpy()
    in_name = np.array(["%" in name for name in given.columns]) & ~in_cell & (shares > 0)
    if path.suffix.lower() in _WORKBOOKS and in_name.any() and (shares[in_name] <= 1).all():
        raise InputError(
            f"{path.name}: no limit is above 1, and a workbook holds 0.05 where it shows 5%. "
            "Take the % out of the column's name and give fractions, such as 0.01 for 1%."
        )
    is_percent = in_cell | in_name
    return np.asarray(shares / np.where(is_percent, 100, whole_of(shares[~is_percent])))


def _named_columns(names: list[str], place: str) -> dict[str, str]:
    """The file's name of each column that it has."""
    named = {}
    for role, pattern in _COLUMNS.items():
        first, *others = [name for name in names if pattern.fullmatch(name.lower())] or [""]
        if others and role != "name":
            raise InputError(f"{place}: {first!r} and {others[0]!r} could each be the {role}.")
        if re.search("mol", first, re.I):
            raise InputError(f"{place}: {first!r} is by mole. Limits and prices must be by mass.")
        if first:
            named[role] = first
    return named
