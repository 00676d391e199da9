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
    given, place = read_polymers(path, **options), Path(path).name
    if "smiles" not in given:
        raise InputError(f"{place} needs one column of structures, with a row for each unit.")
    given = given[given["smiles"].map(is_missing).isna()]
    units = given[["smiles"]].copy()
    named = {role: [n for n in given if p.fullmatch(n.lower())] for role, p in _COLUMNS.items()}
    numeric = [name for role in list(_COLUMNS)[1:] for name in named[role]]
    bare = given[numeric].map(lambda cell: re.sub(r"^[$€£¥] ?| ?[$€£¥%]$", "", cell))
    shown = Notation.shown_by(bare[name].tolist() for name in numeric) or Notation(".")
    notation = Notation.named(options["decimal"]) if options.get("decimal") else shown

    for role, names in named.items():
        if names[1:] and role != "name":
            raise InputError(f"{place}: {names[0]!r} and {names[1]!r} could each be the {role}.")
        if not names:
            continue
        name, where = names[0], f"{place}: column {names[0]!r}"
        units.attrs["columns"].append(f"{role}: column {name!r}.")
        if role == "name":
            units[role] = given[name]
            continue
        values = notation.read_all(bare[name].tolist())
        if None in values:
            raise InputError(f"{where} holds {given[name].iloc[values.index(None)]!r}, no number.")
        units[role] = np.array(values, dtype=float)
        if re.search(r"mol", name, re.I):
            raise InputError(f"{where} is by mole. Limits and prices must be by mass.")
        if role == "tg_K":
            unit = find_unit(re.sub(r"(?i).*t_?g[\s_/,]*", "", name), "temperature")
            if not (unit := unit or find_unit(temperature_unit or "", "temperature")):
                raise InputError(f"{where} has no unit. Give one, as in --temperature-unit C.")
            units[role] = unit.to_si(units[role])

    if limits := [role for role in ("min", "max") if role in units]:
        names = [named[role][0] for role in limits]
        marked = any("%" in text for name in names for text in (name, *given[name]))
        values = units[limits].to_numpy()
        units[limits] /= 100 if marked and (values > 1).any() else whole_of(values.ravel())
    return units.reset_index(drop=True)
