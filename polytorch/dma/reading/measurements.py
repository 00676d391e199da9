"""One block of a DMA file to tidy rows: conditions, moduli and mode."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from polytorch.dma.reading.columns import MODES, MODULI, PAIRS, mode_of, no_moduli, pairs_among
from polytorch.errors import InputError
from polytorch.io.tables import limits
from polytorch.io.tables.columns import AMBIGUOUS, Columns, Faults, Values
from polytorch.io.tables.headings import CHOSEN, DOUBTFUL
from polytorch.io.tables.numbers import Notation
from polytorch.io.tables.options import column_option, option
from polytorch.io.tables.units import parse_quantity, split_quantity

CONDITIONS = {"temperature": "temperature_K", "frequency": "frequency_Hz"}
_MODULI = ["storage_Pa", "loss_Pa"]
_MEASURED = [*CONDITIONS.values(), *_MODULI]
_EXAMPLES = {"temperature": "25C", "frequency": "1Hz"}


def read_measurements(columns: Columns) -> pd.DataFrame:
    """The usable rows, indexed by line. A wide table gives a row for each of its column groups."""
    groups = _column_groups(columns)
    modes = _mode_column(columns)
    parts = [_read_group(columns, groups, condition, modes) for condition in groups]
    table = pd.concat(parts).sort_index(kind="stable")
    if len(groups) > 1:
        columns.used.update(*groups.values())
        is_gap = table[_MODULI].isna().all(axis="columns")
        table = table[~is_gap | is_gap.groupby(level=0).transform("all")]
    return columns.usable(table, _FAULTS)


def read_condition(columns: Columns, kind: str, candidates: Sequence[int]) -> Values:
    """A temperature or frequency for each row: from its column, or the constant the user gave."""
    block, constant = columns.block, getattr(columns.options, kind)
    if not constant and not candidates:
        raise block.lacks(
            f"{kind} column",
            f"Give a constant {kind} as in {option(kind, _EXAMPLES[kind])}, "
            f"or name the column with {column_option(kind)}",
        )
    if not constant:
        return columns.quantity(columns.choose(candidates))
    for index in candidates:
        if block.headings[index].rank < DOUBTFUL and any(block.cells[index]):
            raise InputError(
                f"{block.place} has its own {kind}, in column {block.headings[index].label!r}. "
                f"Leave out {option(kind, constant[0])}, which is for files without one."
            )
    parse_quantity(constant[0], kind)
    return _constant(columns, kind, constant[0], f"{constant[0]}, as given")


def _constant(columns: Columns, kind: str, text: str, origin: str) -> Values:
    number, unit = split_quantity(text, kind) or ("", None)
    value = (Notation(decimal=".") if "." in number else columns.notation).read(number)
    if value is None or unit is None:
        raise InputError(f"{columns.block.place}: the {kind} {text!r} {AMBIGUOUS}.")
    columns.account.take(columns.block.place, f"{kind}: {origin}")
    columns.account.units.setdefault(kind, unit.symbol)
    return np.full(len(columns.block.rows), unit.to_si(value))


def _column_groups(columns: Columns) -> dict[str, list[int]]:
    """The moduli's columns by the condition in their names. A long table has the one group ''."""
    block = columns.block
    groups: dict[str, list[int]] = {}
    for index, heading in enumerate(block.headings):
        if heading.role in MODULI:
            groups.setdefault(heading.condition, []).append(index)
    plain = groups.pop("", [])
    if not groups or pairs_among(block.headings[index].role for index in plain):
        return {"": plain}
    limits.check(block.place, len(groups), limits.TABLES, "column groups")
    shared = len(block.headings) - sum(map(len, groups.values()))
    limits.check(block.place, len(block.rows) * len(groups) * shared, limits.CELLS, "cells")
    return groups


def _read_group(
    columns: Columns, groups: dict[str, list[int]], condition: str, modes: list[str] | None
) -> pd.DataFrame:
    table: dict[str, object] = {}
    pair, indices = _choose_pair(columns, groups[condition], condition)
    for kind, name in CONDITIONS.items():
        candidates = columns.find(kind)
        if len(candidates) == len(groups):
            own = candidates[list(groups).index(condition)]
            table[name] = read_condition(columns, kind, [own])
        elif split_quantity(condition, kind) and not getattr(columns.options, kind):
            table[name] = _constant(columns, kind, condition, "from the column names")
        else:
            table[name] = read_condition(columns, kind, candidates)
    with np.errstate(all="ignore"):
        table["storage_Pa"], table["loss_Pa"] = PAIRS[pair](*map(columns.quantity, indices))
    named = _named_mode(columns, indices)
    table["mode"] = named if modes is None else [mode or named for mode in modes]
    if named and set(modes or ()) - {"", named}:
        raise InputError(
            f"{columns.block.place}: the moduli are named {named}, but the column 'mode' says "
            "otherwise. Correct the one that is wrong."
        )
    return pd.DataFrame(table)


def _choose_pair(
    columns: Columns, group: list[int], condition: str
) -> tuple[tuple[str, str], list[int]]:
    """The two columns that give storage and loss. Those that the user named come first."""
    headings, mode = columns.block.headings, columns.options.mode

    def roles(indices: list[int]) -> set[str]:
        return {headings[index].role for index in indices}

    chosen = roles([i for i in group if headings[i].rank == CHOSEN])
    group = [i for i in group if headings[i].role not in chosen or headings[i].rank == CHOSEN]
    for is_preferred in (
        lambda i: not mode or mode_of(headings[i]) in ("", mode),
        lambda i: any(columns.block.cells[i]),
    ):
        preferred = list(filter(is_preferred, group))
        group = preferred if pairs_among(roles(preferred)) else group
    pairs = pairs_among(roles(group))
    if not pairs:
        raise no_moduli(columns.block, roles(group), condition)
    pair = max(pairs, key=lambda pair: len(chosen.intersection(pair)))
    candidates = [[i for i in group if headings[i].role == role] for role in pair]
    _named_mode(columns, candidates[0] + candidates[1])
    return pair, [columns.choose(indices) for indices in candidates]


def _named_mode(columns: Columns, indices: list[int]) -> str:
    headings = [columns.block.headings[index] for index in indices]
    labels = {mode_of(heading): heading.label for heading in headings if mode_of(heading)}
    if len(labels) > 1:
        raise InputError(
            f"{columns.block.place} mixes E ({labels['E']!r}) with G ({labels['G']!r}). A model "
            f"needs two quantities of one kind: choose with {option('mode', 'E')} or --mode G."
        )
    return next(iter(labels), "")


def _mode_column(columns: Columns) -> list[str] | None:
    for index in columns.find("mode"):
        cells = columns.block.cells[index]
        if all(cell.lower() in MODES for cell in set(cells)):
            columns.used.add(index)
            return [MODES[cell.lower()] for cell in cells]
    return None


def _is_sentinel(table: pd.DataFrame) -> pd.Series:
    """Overflow marks such as 9.9e37, and the tan δ of 20000 that stands for 'no storage found'."""
    is_huge = (table[_MEASURED] > [5000, 1e37, 1e15, 1e15]).any(axis="columns")
    return is_huge | (table["loss_Pa"] / table["storage_Pa"]).between(19_990, 20_010)


_FAULTS: Faults = {
    "with a missing value": lambda table: table[_MEASURED].isna().any(axis="columns"),
    "with a value that is not positive": lambda table: (table[_MEASURED] <= 0).any(axis="columns"),
    "with a value that marks 'out of range'": _is_sentinel,
}
