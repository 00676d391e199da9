"""A block: one header of a file, and the rows under it, still as text."""

import reprlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, groupby
from typing import Self

from polytorch.errors import InputError
from polytorch.io.tables import limits
from polytorch.io.tables.account import Account
from polytorch.io.tables.headings import Heading
from polytorch.io.tables.numbers import is_number
from polytorch.io.tables.options import TableOptions, option
from polytorch.io.tables.sheet import Row, Sheet, padded


@dataclass(frozen=True)
class Block:
    sheet: Sheet
    title: str  # the few rows above the header
    headings: tuple[Heading, ...]
    rows: list[Row]
    lines: list[int]

    @property
    def place(self) -> str:
        return self.sheet.place

    @property
    def roles(self) -> set[str]:
        return {heading.role for heading in self.headings} - {""}

    def keeping(self, wanted: Sequence[bool]) -> Self:
        rows, lines = compress(self.rows, wanted), compress(self.lines, wanted)
        return replace(self, rows=list(rows), lines=list(lines))

    def lacks(self, what: str, remedy: str) -> InputError:
        labels = [reprlib.repr(heading.label) for heading in self.headings if heading.label]
        listed = ", ".join(labels[:60]) + ", …" * (len(labels) > 60)
        has = f"Its columns are {listed}" if labels else "It has no column names"
        return InputError(f"{self.place} has no {what}. {has}. {remedy}.")

    @cached_property
    def cells(self) -> list[list[str]]:
        """The cells, column by column. A row that may have slipped sideways is refused."""
        width, rows = len(self.headings), self.rows
        limits.check(self.place, width * len(rows), limits.CELLS, "cells")
        if set(map(len, rows)) != {width}:
            is_spaced, required = self.sheet.separator.startswith(" "), self._required_cells()
            for line, row in zip(self.lines, rows, strict=True):
                is_short = len(row) < required and line != self.lines[-1]  # an export can break off
                if any(row[width:]) or (is_spaced and 1 < len(row) < width) or is_short:
                    raise InputError(
                        f"{self.place}, line {line}: {len(row)} cells stand under {width} column "
                        "names. Give each column one name and one cell a row, with quotes around "
                        "a cell that holds the separator, such as a number with a decimal comma."
                    )
            rows = [padded(row, width) for row in rows]
        return [[row[index] for row in rows] for index in range(width)]

    def _required_cells(self) -> int:
        """The fewest cells with which no measurement can have slid into its neighbour's column.

        A row may stop after its measurements, unless the other rows all go on with a number.
        """
        measured = [index for index, heading in enumerate(self.headings) if heading.is_numeric]
        if len(measured) < 3:
            return 0
        after = measured[-1] + 1
        following = [row[after] for row in self.rows if len(row) > after]
        required = after + all(map(is_number, following))
        return min(required, len(self.headings), max(map(len, self.rows), default=0))


def only_table(
    blocks: Sequence[Block], roles: set[str], options: TableOptions, account: Account
) -> list[Block]:
    """The blocks that have the most of these roles. They must stand on one sheet, unless chosen."""
    most = max(len(block.roles & roles) for block in blocks)
    best = [block for block in blocks if len(block.roles & roles) == most]
    sheets = list(dict.fromkeys(block.sheet.name for block in best))
    if len(sheets) > 1 and not options.sheet:
        raise InputError(
            f"{best[0].place} is not the only sheet with a table. Choose from {sheets} with "
            f"{option('sheet', 'NAME')}, or give --sheet all."
        )
    for block in blocks:
        if len(block.roles & roles) < most and (block.roles or block.sheet.name in sheets):
            account.leave_out(block.place, "outside the table", block.lines, noun="line")
    return joined(best)


def joined(blocks: Sequence[Block]) -> list[Block]:
    """Neighbours with the same headings as one block."""
    runs = [list(run) for _, run in groupby(blocks, lambda block: (block.place, block.headings))]
    limits.check(blocks[0].place, len(runs), limits.TABLES, "tables")
    return [
        replace(
            run[0],
            rows=[row for block in run for row in block.rows],
            lines=[line for block in run for line in block.lines],
        )
        for run in runs
    ]
