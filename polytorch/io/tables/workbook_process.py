"""A script that turns the workbook on stdin into JSON on stdout: [name, visible, rows] a sheet.

calamine allocates the whole rectangle around a sheet's cells and aborts where it cannot, so one
stray cell, or one damaged byte, can end the process that reads it. Let that be this one.
"""

import gc
import io
import json
import sys
from contextlib import suppress
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def main(memory_bytes: int, cells: int) -> None:
    if sys.platform == "linux":
        import resource

        inherited = resource.getrlimit(resource.RLIMIT_AS)[0]
        limit = memory_bytes if inherited < 0 else min(memory_bytes, inherited)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = []
    for about in workbook.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet:
            sheet = workbook.get_sheet_by_name(about.name)
            last_row, last_column = sheet.end or (0, 0)
            cells -= (last_row + 1) * (last_column + 1)
            if cells < 0:
                sys.exit("cell limit exceeded")
            rows = sheet.to_python(skip_empty_area=False)
            with suppress(CalamineError):  # it cannot tell those of an ods file
                fill_merged(rows, sheet.merged_cell_ranges or [])
            sheets.append([about.name, about.visible == SheetVisibleEnum.Visible, rows])
    sys.stdout.write(json.dumps(sheets, default=str))


def fill_merged(rows: list[list[Any]], ranges: list[Any]) -> None:
    """A cell that is merged down over rows of numbers, such as a temperature, holds for each."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row) and any(isinstance(cell, int | float) for cell in row):
                row[left] = rows[top][left]


if __name__ == "__main__":
    gc.disable()
    main(*map(int, sys.argv[1:]))
