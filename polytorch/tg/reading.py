"""Tables of polymers, as people write them, to tidy tables."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from polytorch.errors import InputError
from polytorch.io.tables.account import Account
from polytorch.io.tables.blocks import Block, only_table
from polytorch.io.tables.columns import Columns, Faults
from polytorch.io.tables.headings import Heading, Name, Vocabulary
from polytorch.io.tables.locating import is_repeat_unit
from polytorch.io.tables.numbers import is_missing, is_number
from polytorch.io.tables.options import TableOptions, column_option
from polytorch.io.tables.reading import FilePath, read_blocks
from polytorch.tg import repeat_unit

_MEASURED = "(?:exp(?:t|erimental)?|meas(?:ured)?|obs(?:erved)?|lit(?:erature)?|dsc|dma)?"
_TG = "(?:tg|glasstransition(?:temp(?:erature)?)?(?:,?tg)?)"
_VOCABULARY = Vocabulary(
    (
        Name("smiles", "text", "(?:polymer|repeat(?:ing)?unit|canonical|p)?smiles(?:string)?"),
        Name("smiles", "text", "repeat(?:ing)?unit", fallback=True),
        Name("tg", "temperature", _MEASURED + _TG + _MEASURED),
    )
)
_NO_SMILES: Faults = {"without a SMILES": lambda table: table["smiles"].map(is_missing).notna()}
_NO_TG: Faults = {
    "without a Tg": lambda table: table["tg_K"].isna(),
    "with a Tg outside 0 to 2000 K": lambda table: ~table["tg_K"].between(0, 2000, "neither"),
}


def read_tg(path: FilePath, **options: Any) -> pd.DataFrame:
    """`smiles` and `tg_K` for every polymer that has both, then the file's other columns.

    A table of numeric descriptors needs no SMILES. `attrs` says what was taken for what, and which
    rows were left out. The options are `columns`, `temperature_unit`, `decimal` and `sheet`.
    """
    account = Account()
    allowed = ["columns", "temperature_unit", "decimal", "sheet"]
    settings = TableOptions.checked(options, allowed, "a table of Tg")
    blocks = _read_columns(path, {"smiles", "tg"}, settings, account)
    return account.attach(pd.concat([_measured_polymers(columns) for columns in blocks]))


def read_tg_files(*paths: FilePath, **options: Any) -> pd.DataFrame:
    """`read_tg` for a command's list of files, as `read_dma` takes it."""
    if len(paths) > 1:
        raise InputError("A table of Tg is read from one file. Give one at a time.")
    return read_tg(*paths, **options)


def read_polymers(path: FilePath, **options: Any) -> pd.DataFrame:
    """Every row of a table or bare list of SMILES: `smiles`, unchecked, and the rest as text.

    In a table of descriptors, which has no SMILES, numbers are read as numbers.
    """
    account = Account()
    settings = TableOptions.checked(options, ["columns", "decimal", "sheet"], "a list of polymers")
    tables = []
    for columns in _read_columns(path, {"smiles"}, settings, account):
        smiles = _smiles(columns)
        others = columns.others(smiles, as_text=bool(smiles))
        tables.append(pd.DataFrame(smiles, index=others.index).join(others))
    return account.attach(pd.concat(tables))


def _read_columns(
    path: FilePath, roles: set[str], options: TableOptions, account: Account
) -> Iterator[Columns]:
    vocabulary = _VOCABULARY.choosing(options.columns)
    blocks = read_blocks(path, vocabulary, options)
    account.sources.append(Path(path).name)
    for block in only_table(blocks, roles, options, account):
        yield Columns(_with_bare_smiles(block), vocabulary, options, account)


def _with_bare_smiles(block: Block) -> Block:
    """Without a header, the SMILES are the only column, or the first one with two `*`."""
    if block.roles or any(heading.label for heading in block.headings):
        return block
    filled = [index for index, cells in enumerate(block.cells) if any(cells)]
    found = filled if len(filled) == 1 else [i for i in filled if _has_repeat_units(block.cells[i])]
    headings = list(block.headings)
    if found:
        headings[found[0]] = Heading("", "smiles", "text")
    return replace(block, headings=tuple(headings))


def _measured_polymers(columns: Columns) -> pd.DataFrame:
    if not columns.find("tg"):
        raise columns.block.lacks("Tg column", f"Name it with {column_option('tg')}")
    tg = columns.choose(columns.find("tg"))
    smiles = _smiles(columns)
    table = pd.DataFrame({**smiles, "tg_K": columns.quantity(tg)})
    if not smiles:
        return columns.usable(table, _NO_TG)
    table = columns.usable(table, {**_NO_SMILES, **_NO_TG})
    _check_smiles(columns.block.place, table["smiles"].drop_duplicates().to_dict())
    return table


def _smiles(columns: Columns) -> dict[str, list[str]]:
    """The column `smiles`, or no column where the table is one of descriptors."""
    if candidates := columns.find("smiles"):
        return {"smiles": columns.text(columns.choose(candidates))}
    block = columns.block
    descriptors = [
        index
        for index, cells in enumerate(block.cells)
        if not block.headings[index].role and 2 * sum(map(bool, map(is_number, cells))) > len(cells)
    ]
    if not descriptors or any(map(_has_repeat_units, block.cells)):
        raise block.lacks("SMILES column", f"Name it with {column_option('smiles')}")
    for index in descriptors:
        columns.numbers(index)  # refuses text among the numbers
    return {}


def _has_repeat_units(cells: list[str]) -> bool:
    return any(map(is_repeat_unit, cells))


def _check_smiles(place: str, by_line: Mapping[Any, str]) -> None:
    for line, smiles in by_line.items():
        try:
            repeat_unit.parse(smiles)
        except InputError as error:
            raise InputError(f"{place}, line {line}: {error}") from None
