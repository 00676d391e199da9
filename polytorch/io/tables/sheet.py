"""A text file or a workbook's sheet as rows of cells, before anything is understood."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from polytorch.errors import InputError
from polytorch.io.tables import limits

Row = tuple[str, ...]


class Unclear(InputError):
    """A file that does not say something. `example` holds options of the kind that would say it."""

    def __init__(self, message: str, example: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.example = example or {}


class NoTableError(Unclear):
    """A file that holds nothing like the table sought. In a folder, it is passed over."""


@dataclass(frozen=True)
class Sheet:
    place: str  # the file and sheet, as messages name them
    rows: list[Row]  # without blank rows
    lines: list[int]
    name: str = ""
    separator: str = ""
    open_quotes: set[int] = field(default_factory=set)  # lines whose quotation mark never closes

    @classmethod
    def collect(
        cls, place: str, rows: Iterable[tuple[int, Row]], name: str = "", separator: str = ""
    ) -> Self:
        """Gathers numbered rows, and stops as soon as they pass a limit."""
        sheet, cells = cls(place, [], [], name, separator), 0
        for line, row in rows:
            cells += len(row)
            if cells > limits.CELLS or len(row) > limits.COLUMNS:
                limits.check(place, cells, limits.CELLS, "cells")
                limits.check(place, len(row), limits.COLUMNS, "columns")
            if any(row):
                sheet.rows.append(row)
                sheet.lines.append(line)
        return sheet


def padded(row: Row, width: int) -> Row:
    return row[:width] + ("",) * (width - len(row))
