"""Any table with one header, as people write it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from polytorch.errors import InputError
from polytorch.io.tables.account import Account
from polytorch.io.tables.blocks import only_table
from polytorch.io.tables.columns import Columns
from polytorch.io.tables.headings import Vocabulary
from polytorch.io.tables.options import TableOptions
from polytorch.io.tables.reading import FilePath, read_blocks

_NO_NAMES = Vocabulary(())


def read_table(
    path: FilePath,
    *,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a text file or a workbook under its own column names. No unit is converted.

    Args:
        path: The file.
        decimal: `point` or `comma`, where the numbers leave that open.
        encoding: Of a text file in a code page that is not recognised.
        sheet: Of a workbook with several tables, or `all`.

    Returns:
        Every row. A column of numbers and gaps is numeric, and any other is text.
    """
    return read_files(path, decimal=decimal, encoding=encoding, sheet=sheet)


def read_files(
    *paths: FilePath, **options: Mapping[str, str] | Sequence[str] | None
) -> pd.DataFrame:
    """`read_table` for a command's list of files and its options."""
    if len(paths) > 1:
        raise InputError("A table is read from one file. Give one at a time.")
    account, (path,) = Account(), paths
    settings = TableOptions.checked(options, ["decimal", "encoding", "sheet"], "a general table")
    blocks = only_table(read_blocks(path, _NO_NAMES, settings), set(), settings, account)
    account.sources.append(Path(path).name)
    parts = [Columns(block, _NO_NAMES, settings, account).others(()) for block in blocks]
    return account.attach(pd.concat(parts))
