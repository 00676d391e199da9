"""Which columns of a table are the targets, and which the inputs."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytorch.errors import InputError
from polytorch.io.arrays import require_columns
from polytorch.io.tables.locating import is_repeat_unit
from polytorch.io.tables.numbers import is_number
from polytorch.table.settings import TableSettings

MOSTLY_FILLED = 0.5  # a column with more gaps is an input only if it is named as one
SAMPLE_CELLS = 200  # enough to tell what a column of text holds

_is_bookkeeping = re.compile(
    r"(.*[ _])?(id|fold)|index|no\.?|row|split|set|unnamed.*|column \d+", re.I
).fullmatch


class Roles(NamedTuple):
    targets: list[str]
    numeric: list[str]  # inputs
    smiles: str | None  # the input that holds repeat units


def roles(table: pd.DataFrame, settings: TableSettings) -> Roles:
    data = settings.data
    if not (wanted := data.targets or [*filter(None, [table.attrs.get("target")])]):
        choices = ", ".join(name for name in table.columns if _kind(table[name]) == "numbers")
        raise InputError(
            f"Name the column to learn, as in data.target=NAME. Numeric are: {choices}."
        )
    targets = list(dict.fromkeys(find_column(table, name) for name in wanted))
    if taken := {"in_domain", "note"}.intersection(targets):
        raise InputError(
            f"Predictions have a column {taken.pop()} of their own. Rename the target."
        )

    if data.inputs:
        inputs = list(dict.fromkeys(find_column(table, name) for name in data.inputs))
    else:
        reserved = [*targets, data.group, settings.cv.column, settings.split.column]
        inputs = _usable(table.drop(columns=reserved, errors="ignore"))
    if both := set(targets).intersection(inputs):
        raise InputError(f"The column {both.pop()} cannot be both an input and a target.")
    structures = [name for name in inputs if _kind(table[name]) == "smiles"]
    if structures[1:]:
        raise InputError(
            f"The columns {' and '.join(structures)} hold structures, and a table model reads one. "
            "Choose with data.inputs. For the Tg of copolymers, use `polytorch train tg`."
        )
    numeric = [name for name in inputs if name not in structures]
    return Roles(targets, numeric, structures[0] if structures else None)


def find_column(table: pd.DataFrame, name: str) -> str:
    """The column of this name, or else the only one that has it in any case, or before a unit."""
    if name not in table:
        stems = table.columns.str.replace(r"\s*[(\[].*[)\]]$", "", regex=True).str.casefold()
        alike = table.columns[stems == name.casefold()]
        name = alike[0] if len(alike) == 1 else name
    require_columns(table, [name])
    return name


def _usable(table: pd.DataFrame) -> list[str]:
    """Numbers and structures, without the row numbers that would give a sorted table away."""
    require_columns(table, list(table.columns))
    names = [
        name
        for name in table.columns
        if _kind(table[name]) != "text"
        and table[name].notna().mean() > MOSTLY_FILLED
        and not _is_bookkeeping(name)
    ]
    if not names:
        raise InputError("The table has no numeric or SMILES column to learn from (data.inputs).")
    return [name for name in names if not _counts_rows(table[name])] or names


def _counts_rows(column: pd.Series) -> bool:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _kind(column: pd.Series) -> str:
    """What most cells hold, so that a mistyped cell is an error and does not hide its column."""
    if pd.api.types.is_numeric_dtype(column):
        return "numbers"
    cells = [cell for cell in column.dropna().head(SAMPLE_CELLS).astype(str).str.strip() if cell]
    if "smiles" in str(column.name).lower() or 2 * sum(map(bool, map(is_repeat_unit, cells))) > len(
        cells
    ):
        return "smiles"
    return "numbers" if 2 * sum(map(bool, map(is_number, cells))) > len(cells) else "text"
