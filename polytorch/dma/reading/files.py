"""DMA files, as instruments and people write them, to tidy tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from polytorch.dma.reading import layouts
from polytorch.dma.reading.columns import VOCABULARY
from polytorch.dma.reading.measurements import CONDITIONS, read_condition, read_measurements
from polytorch.errors import InputError
from polytorch.io.tables.account import Account
from polytorch.io.tables.blocks import joined, only_table
from polytorch.io.tables.columns import Columns
from polytorch.io.tables.options import TableOptions, option
from polytorch.io.tables.reading import FilePath, as_path, read_blocks
from polytorch.io.tables.sheet import NoTableError

_MEASUREMENT_OPTIONS = [field.name for field in fields(TableOptions)]
_CONDITION_OPTIONS = [
    name
    for name in _MEASUREMENT_OPTIONS
    if name not in ("modulus_unit", "angle_unit", "mode", "master_curve")
]


class _Part(NamedTuple):
    place: str
    table: pd.DataFrame  # indexed by line


def read_dma(*paths: FilePath, **options: Any) -> pd.DataFrame:
    """The usable measurements in these files or folders, in file order.

    The columns are `temperature_K`, `frequency_Hz`, `storage_Pa`, `loss_Pa` and `mode`, then the
    files' other columns. `attrs` says what was taken for what, and which rows were left out.
    The options are the fields of `TableOptions`, described in docs/reading.md.
    """
    settings = TableOptions.checked(options, _MEASUREMENT_OPTIONS, "DMA measurements")
    files, account = _list_files(paths), Account()
    parts: list[_Part] = []
    for position, (path, is_in_folder) in enumerate(files.items()):
        try:
            parts += _read_file(path, _for_file(settings, position, len(files)), account)
            account.sources.append(path.name)
        except NoTableError as error:
            if not is_in_folder:
                raise
            account.pass_over(f"File left out: {error}")
    tables = list(_in_one_mode(parts, settings.mode, account))
    return account.attach(pd.concat(tables) if tables else pd.DataFrame())


def read_conditions(path: FilePath, **options: Any) -> pd.DataFrame:
    """`temperature_K` and `frequency_Hz` for every row of a file, and its other columns as text."""
    subject = "a table of temperatures and frequencies"
    settings = _for_file(TableOptions.checked(options, _CONDITION_OPTIONS, subject), 0, 1)
    vocabulary, account = VOCABULARY.choosing(settings.columns), Account()
    blocks = read_blocks(path, vocabulary, settings, layouts.with_signal_names)
    blocks = [layouts.without_notes(block, account, only_trailing=True) for block in blocks]
    account.sources.append(Path(path).name)
    tables = []
    for block in only_table(blocks, set(CONDITIONS), settings, account):
        columns = Columns(block, vocabulary, settings, account)
        table = pd.DataFrame()
        for kind, name in CONDITIONS.items():
            table[name] = values = read_condition(columns, kind, columns.find(kind))
            if (unusable := np.flatnonzero(~np.isfinite(values) | (values <= 0))).size:
                raise InputError(
                    f"{block.place}, line {block.lines[unusable[0]]}: the {kind} is "
                    "missing or impossible. Correct it, or delete the row."
                )
        tables.append(table.join(columns.others(table.columns, as_text=True)))
    return account.attach(pd.concat(tables))


def _list_files(paths: Sequence[FilePath]) -> dict[Path, bool]:
    """Each file once, and whether it was found in a folder. There, `T5` comes before `T10`."""

    def natural(path: Path) -> list[str]:
        return [part.zfill(20) for part in re.split(r"(\d+)", path.name.lower())]

    if not paths:
        raise InputError("Give the path of at least one file or folder.")
    files: dict[Path, bool] = {}
    for path in map(as_path, paths):
        try:
            inside = sorted(path.iterdir(), key=natural)
        except OSError:
            files[path] = False
            continue
        found = [file for file in inside if file.is_file() and file.name[0] not in ".~"]
        if not found:
            raise InputError(f"The folder {path} holds no files. Give the folder of the exports.")
        files |= {file: True for file in found if file not in files}
    return files


def _for_file(options: TableOptions, position: int, files: int) -> TableOptions:
    """A constant is given once for all files, or once for each."""
    constants: dict[str, Any] = {kind: getattr(options, kind) for kind in CONDITIONS}
    for kind, values in constants.items():
        if len(values) not in (0, 1, files):
            raise InputError(
                f"The option {kind} (--{kind}) has {len(values)} values for {files} file(s). "
                "Give one for all files, or one for each."
            )
        constants[kind] = values[position : position + 1] if len(values) > 1 else values
    return replace(options, **constants)


def _read_file(path: Path, options: TableOptions, account: Account) -> list[_Part]:
    vocabulary = VOCABULARY.choosing(options.columns)
    blocks = read_blocks(path, vocabulary, options, layouts.with_signal_names)
    blocks = layouts.with_moduli(blocks, account)
    if not options.master_curve:
        blocks = layouts.without_appended_curves(blocks, account)
    parts = []
    for block in joined(blocks):
        block = layouts.without_notes(block, account)
        table = read_measurements(Columns(block, vocabulary, options, account))
        frequency = table["frequency_Hz"]
        if options.master_curve or not layouts.is_shifted(block, frequency):
            parts.append(_Part(block.place, table))
        elif parts:
            account.leave_out(block.place, layouts.SHIFTED, table.index)
        else:
            raise NoTableError(
                f"{block.place} is a shifted master curve, not measurements: its frequencies run "
                f"from {frequency.min():.2g} to {frequency.max():.2g} Hz. Export the unshifted "
                f"sweeps, or read it as it is with {option('master_curve', True)}."
            )
    if not options.sheet and len({part.place for part in parts}) > 1:
        _refuse_rival_sheets(parts)
    return parts


def _refuse_rival_sheets(parts: list[_Part]) -> None:
    """Sheets at different conditions are steps of one run. Others may be different samples."""
    margins = np.array([0.5, 0.01])  # in K and in ln Hz
    ranges = []
    for place, table in parts:
        points = np.column_stack([table["temperature_K"], np.log(table["frequency_Hz"])])
        if points.size:
            ranges.append((place, points.min(axis=0) - margins, points.max(axis=0) + margins))
    for (one, low, high), (other, other_low, other_high) in combinations(ranges, 2):
        if one != other and np.all((low < other_high) & (other_low < high)):
            raise InputError(
                f"{one} and {other} cover the same temperatures and frequencies, and may be "
                f"different samples. Choose with {option('sheet', 'NAME')}, or give --sheet all."
            )


def _in_one_mode(parts: list[_Part], mode: str | None, account: Account) -> Iterator[pd.DataFrame]:
    places = {found: place for place, table in parts for found in table["mode"].unique()}
    if not mode and len(places) > 1:
        where = " and ".join(f"{m or 'unnamed moduli'} in {place}" for m, place in places.items())
        raise InputError(
            f"One model needs either E or G, but there is {where}. "
            f"Choose with {option('mode', 'E')} or --mode G."
        )
    for place, table in parts:
        if mode:
            is_wanted = table["mode"].isin(["", mode])
            account.leave_out(place, f"whose moduli are not {mode}", table.index[~is_wanted])
            table = table[is_wanted].assign(mode=mode)
        if not table.empty:
            yield table
