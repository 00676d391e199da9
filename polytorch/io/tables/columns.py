"""A block's columns as values: quantities in SI units, text, and whatever else the file holds."""

import re
import reprlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polytorch.errors import InputError
from polytorch.io.csv_output import unescape
from polytorch.io.tables.account import Account
from polytorch.io.tables.blocks import Block
from polytorch.io.tables.headings import CHOSEN, DOUBTFUL, Vocabulary
from polytorch.io.tables.numbers import Notation, is_ambiguous, is_missing
from polytorch.io.tables.options import TableOptions, column_option, option
from polytorch.io.tables.units import Unit, find_unit, split_quantity, symbols

Values = NDArray[np.float64]
Faults = Mapping[str, Callable[[pd.DataFrame], pd.Series]]

AMBIGUOUS = (
    "may have a decimal mark or a thousands mark. Say which decimal mark the file uses, "
    f"with {option('decimal', 'comma')} or --decimal point"
)
_is_identifier = re.compile(r"0\d+|\d{16,}").fullmatch
_declared_decimal = re.compile(r"#DECIMAL:\W*(POINT|COMMA)", re.I).match


class Columns:
    """Hands out a block's columns by role, and enters each in the account."""

    def __init__(
        self, block: Block, vocabulary: Vocabulary, options: TableOptions, account: Account
    ) -> None:
        self.block, self.vocabulary = block, vocabulary
        self.options, self.account = options, account
        self.used: set[int] = set()
        for role, column in vocabulary.chosen:
            if not any(h.role == role and h.rank == CHOSEN for h in block.headings):
                raise block.lacks(f"column {column!r} to read as {role}", "Check its name")

    def find(self, role: str) -> list[int]:
        return [index for index, heading in enumerate(self.block.headings) if heading.role == role]

    def choose(self, candidates: Sequence[int]) -> int:
        """The best of the columns for one role. Equally good ones must hold the same values."""
        headings = self.block.headings
        rank = min(headings[index].rank for index in candidates)
        rivals = [index for index in candidates if headings[index].rank == rank]
        first, *others = sorted(rivals, key=lambda i: not getattr(headings[i].unit, "is_si", False))
        if not all(self._agree(first, other) for other in others):
            role = headings[first].role
            listed = " and ".join(f"{headings[i].label!r} (column {i + 1})" for i in rivals[:5])
            raise InputError(
                f"{self.block.place}: {listed} could each be the {role}. "
                f"Choose one, by name or number, with {column_option(role)}."
            )
        return first

    def quantity(self, index: int) -> Values:
        """The column in SI units, with NaN for its gaps."""
        heading = self.block.headings[index]
        if heading.kind == "number":
            self._take(index)
            return self.numbers(index)
        unit = self._unit(index)
        self._take(index, f", in {unit.symbol}")
        self.account.units.setdefault(heading.kind, unit.symbol)
        values = unit.to_si(self.numbers(index))
        if unit.symbol == "K" and (cold := np.flatnonzero((values < 0) & (values > -273.15))).size:
            raise self.bad_cell(
                index, cold[0], "is below absolute zero. Is the unit °C, not K? Correct it"
            )
        return values

    def numbers(self, index: int) -> Values:
        cells = self.block.cells[index]
        values = self.notation.read_all(cells)
        if None in values:
            row = values.index(None)
            raise self.bad_cell(index, row, _why_unreadable(cells[row]))
        return np.array(values, dtype=np.float64)

    def text(self, index: int) -> list[str]:
        self._take(index)
        return list(map(unescape, self.block.cells[index]))

    def others(
        self, reserved: Collection[str], rows: Sequence[int] | None = None, as_text: bool = False
    ) -> pd.DataFrame:
        """These `rows` of the columns not handed out, under unique names, none `reserved`."""
        headings = self.block.headings
        rows = range(len(self.block.rows)) if rows is None else rows
        taken = set(map(self.vocabulary.role_of, reserved))
        columns: dict[str, object] = {}
        for index, (heading, cells) in enumerate(zip(headings, self.block.cells, strict=True)):
            if index in self.used or not (heading.label or any(cells)):
                continue
            label = heading.label or f"column {index + 1}"
            if label in reserved or (heading.role in taken and heading.rank < DOUBTFUL):
                label = f"unused {label}"  # or it would compete again when our output is read
            while label in columns:
                label = f"{label} ({index + 1})"
            cells = cells if len(rows) == len(cells) else [cells[row] for row in rows]
            numbers = None if as_text else self._as_numbers(cells)
            columns[label] = list(map(unescape, cells)) if numbers is None else numbers
        return pd.DataFrame(columns, index=pd.Index(rows, dtype=np.int64))

    def usable(self, table: pd.DataFrame, faults: Faults) -> pd.DataFrame:
        """The rows without a fault, with the file's other columns, and indexed by their lines.

        `table` is indexed by the block's rows. A row is entered under the first of its faults.
        """
        lines = np.array(self.block.lines, dtype=np.int64)
        for reason, is_faulty in faults.items():
            faulty = is_faulty(table)
            self.account.leave_out(self.block.place, reason, lines[table.index[faulty]].tolist())
            table = table[~faulty]
        table = table.join(self.others(table.columns, table.index.unique().tolist()))
        return table.set_axis(lines[table.index])

    def bad_cell(self, index: int, row: int, complaint: str) -> InputError:
        cell = reprlib.repr(str(self.block.cells[index][row]))
        return InputError(
            f"{self.block.place}, line {self.block.lines[row]}: "
            f"{cell} in {self._name(index)} {complaint}."
        )

    @cached_property
    def notation(self) -> Notation:
        """As the user says, else as the file declares, else as its numbers prove."""
        sheet, cells = self.block.sheet, self.block.cells
        declarations = (_declared_decimal(" ".join(row)) for row in sheet.rows[:50])
        if name := self.options.decimal or next((m[1] for m in declarations if m), None):
            return Notation.named(name)
        numeric = [heading.is_numeric for heading in self.block.headings]
        return (
            Notation.shown_by(compress(cells, numeric))
            or Notation.shown_by(cells if sheet.separator != "," else [])
            or Notation(decimal="" if sheet.separator == ";" else ".")
        )

    def _unit(self, index: int) -> Unit:
        heading = self.block.headings[index]
        name, known = f"{heading.kind}_unit", symbols(heading.kind)
        typed = self.options.unit(heading.kind)
        given = find_unit(str(typed), heading.kind) if typed else None
        where = f"{self.block.place}: {self._name(index)}"
        if typed and not given:
            raise InputError(f"{typed!r} is no {heading.kind} unit. Use {', '.join(known)}.")
        if given and heading.unit and given.to_si(1) != heading.unit.to_si(1):
            raise InputError(
                f"{where} is in {heading.unit.symbol}, which contradicts {option(name, str(typed))}"
                ". That option is for columns without a unit."
            )
        if unit := heading.unit or given:
            return unit
        fault = f"the unclear unit {heading.written_unit!r}" if heading.written_unit else "no unit"
        raise InputError(
            f"{where} has {fault}. Give one of {', '.join(known)}, "
            f"as in {option(name, known[0].lstrip('°'))}."
        )

    def _agree(self, first: int, second: int) -> bool:
        """Whether two columns say the same, such as a frequency in Hz and in rad/s."""
        one, other = self.block.headings[first], self.block.headings[second]
        if not (one.unit and other.unit) or one.unit == other.unit:
            return one.unit == other.unit and self.block.cells[first] == self.block.cells[second]
        ours, theirs = one.unit.to_si(self.numbers(first)), other.unit.to_si(self.numbers(second))
        if one.kind == "temperature":
            return np.allclose(ours, theirs, rtol=0, atol=0.2, equal_nan=True)
        return np.allclose(ours, theirs, rtol=0.01, atol=0, equal_nan=True)

    def _as_numbers(self, cells: list[str]) -> NDArray[np.float64 | np.int64] | None:
        """None unless the cells are numbers and gaps. An identifier such as `007` is no number."""
        first = next((cell for cell in cells if not is_missing(cell)), None)
        if first is None or self.notation.read(first) is None or any(map(_is_identifier, cells)):
            return None
        read = self.notation.read_all(cells)
        if None in read:
            return None
        values = np.array(read, dtype=np.float64)
        is_whole = np.all(np.abs(values) < 1e15) and np.all(values == np.round(values))
        return values.astype(np.int64) if is_whole else values

    def _take(self, index: int, detail: str = "") -> None:
        self.used.add(index)
        role = self.block.headings[index].role
        self.account.take(self.block.place, f"{role}: {self._name(index)}{detail}")

    def _name(self, index: int) -> str:
        label = self.block.headings[index].label
        return f"column {label!r}" if label else f"column {index + 1}"


def _why_unreadable(cell: str) -> str:
    if is_ambiguous(cell):
        return AMBIGUOUS
    if any(split_quantity(cell, kind) for kind in ("temperature", "frequency", "modulus")):
        return "is not a number. Move the unit from the cells to the column's name"
    return "is not a number. Correct the cell, or empty it"
