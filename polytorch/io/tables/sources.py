"""Many files as one table: folders, constants for each file, and the origin of each row."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from polytorch.errors import InputError
from polytorch.io.folders import expand_wildcards, natural_order
from polytorch.io.tables.account import Account
from polytorch.io.tables.blocks import Block
from polytorch.io.tables.constants import example_for_each, for_each_file
from polytorch.io.tables.options import TableOptions
from polytorch.io.tables.reading import FilePath, as_path
from polytorch.io.tables.sheet import NoTableError, Unclear

_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods"}
_is_no_name = re.compile(r"\[\w+\]$|(?:number of|interval and data) points", re.I).match


class Part(NamedTuple):
    """What a reader made of one block."""

    block: Block
    table: pd.DataFrame  # indexed by line


def read_files(
    paths: Sequence[FilePath],
    options: TableOptions,
    account: Account,
    find: Callable[[Path, str, TableOptions], list[Block]],
    read: Callable[[list[Block], TableOptions], list[Part]],
    unreadable: dict[str, str] | None = None,
) -> list[Part]:
    """Reads files, folders and wildcards. A folder's other files are named and left out.

    Args:
        paths: As the user gave them.
        options: The user's, with constants once for all files or once for each.
        account: Is told the files that were read and those left out.
        find: Gives the blocks at a path, with its name for messages, or raises `NoTableError`.
        read: Turns one file's blocks into tables, under the constants for that file.
        unreadable: If given, any file with a fault is left out too, and entered here by name.

    Returns:
        The parts of all files, in order.
    """
    files = _list_files(paths)
    names, faults = _names(list(files)), dict[Path, InputError]()

    def is_another_kind(path: Path, suffixes: set[str]) -> bool:
        is_no_table = isinstance(faults[path], NoTableError)
        return files[path] and (is_no_table or path.suffix.lower() not in suffixes)

    def enter(path: Path, error: InputError) -> None:
        faults[path] = error
        if unreadable is None and not is_another_kind(path, _TABLE_SUFFIXES):
            raise error

    found, parts = {}, []
    for path in files:
        try:
            found[path] = find(path, names[path], options)
        except InputError as error:
            enter(path, error)
    found_names = [names[path] for path in found]
    neighbours = (*found_names, *(path.name for path in found))
    for (path, blocks), own in zip(found.items(), for_each_file(options, found_names), strict=True):
        known = (*neighbours, *{block.sheet.name for block in blocks})
        try:
            parts += read([replace(b, file=names[path], neighbours=known) for b in blocks], own)
            account.sources.append(path.name)
        except InputError as error:
            account.forget({block.place for block in blocks})
            enter(path, example_for_each(error, found_names))
    if not parts:
        raise _all_faults([faults[path] for path in found or faults])
    suffixes = _TABLE_SUFFIXES | {path.suffix.lower() for path in found if path not in faults}
    for path, fault in faults.items():
        account.pass_over(f"File left out: {fault}")
        if not is_another_kind(path, suffixes):
            if unreadable is None:
                raise fault
            unreadable[names[path]] = str(fault)
    return parts


def combined(parts: Sequence[Part], after: int | None = None) -> pd.DataFrame:
    """The parts as one table, with the columns `file`, `sheet` and `block` where these differ.

    The new columns follow the first `after` columns, or all of them.
    """
    parts = [part for part in parts if not part.table.empty]
    if not parts:
        return pd.DataFrame()
    table = pd.concat([part.table for part in parts], ignore_index=True)
    sizes = [len(part.table) for part in parts]
    origins = {
        "file": np.repeat(np.array([part.block.file for part in parts], object), sizes),
        "sheet": np.repeat(np.array([part.block.sheet.name for part in parts], object), sizes),
        "block": _block_names(parts),
    }
    position = len(table.columns) if after is None else after
    for name, values in origins.items():
        if len(set(values)) > 1:
            if name in table:  # such as a table of ours, which is now read beside another
                inner = table.pop(name).fillna("").astype(str)
                values = np.array(
                    [f"{a}/{b}".strip("/") for a, b in zip(values, inner, strict=True)]
                )
            table.insert(min(position, len(table.columns)), name, values.tolist())
            position += 1
    return table


def _block_names(parts: Sequence[Part]) -> np.ndarray:
    """Each row's titled block, by what tells its title from the others on its sheet."""
    sheets: dict[tuple[str, str], list[Part]] = {}
    for part in parts:
        sheets.setdefault((part.block.file, part.block.sheet.name), []).append(part)
    names = []
    for on_sheet in sheets.values():
        used = [np.unique(b.titles_of(table.index), return_inverse=True) for b, table in on_sheet]
        titles = [
            [
                line.removeprefix("Step name ")
                for line in part.block.titles[index].nearest
                if not _is_no_name(line)
            ]
            for part, (indices, _) in zip(on_sheet, used, strict=True)
            for index in indices
        ]
        distinct = iter(_distinct(titles) if len(titles) > 1 else [""])
        for indices, of_row in used:
            names.append(np.array([next(distinct) for _ in indices], object)[of_row])
    return np.concatenate(names)


def _distinct(titles: list[list[str]]) -> list[str]:
    later = max(map(len, titles[1:]))  # the first title also holds the top of the file
    titles = [lines[len(lines) - later :] if len(lines) > later else lines for lines in titles]
    shared = set.intersection(*map(set, titles))
    seen, names = Counter[str](), []
    for number, lines in enumerate(titles, 1):
        name = ", ".join([line for line in lines if line not in shared] or lines[-1:])
        seen[name] += 1
        names.append(f"{name} ({seen[name]})" if seen[name] > 1 else name)
        names[-1] = names[-1] if name else f"block {number}"
    return names


def _list_files(paths: Sequence[FilePath]) -> dict[Path, bool]:
    """Each file once, and whether it was found in a folder."""
    if not paths:
        raise InputError("Give the path of at least one file or folder.")
    files: dict[Path, bool] = {}
    for path in map(Path, expand_wildcards([str(as_path(path)) for path in paths])):
        try:
            inside = {file.name: file for file in path.iterdir() if file.is_file()}
        except OSError:
            files[path] = False
            continue
        found = [inside[name] for name in natural_order(inside) if name[0] not in ".~"]
        if not found:
            raise InputError(f"The folder {path} holds no files. Give the folder of the exports.")
        files |= {file: True for file in found if file not in files}
    return files


def _names(paths: list[Path]) -> dict[Path, str]:
    """Each file's path from the folder that holds them all."""
    parts = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100 (keeps links)
    levels = zip(*(each[:-1] for each in parts), strict=False)
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
    return {path: "/".join(each[shared:]) for path, each in zip(paths, parts, strict=True)}


def _all_faults(faults: list[InputError]) -> InputError:
    """The error where no file could be read."""
    if len(faults) == 1:
        return faults[0]
    examples = [fault.example for fault in faults if isinstance(fault, Unclear) and fault.example]
    kind = NoTableError if all(isinstance(fault, NoTableError) for fault in faults) else Unclear
    lines = [*map(str, faults[:5]), *[f"{len(faults) - 5} more files fail."] * (len(faults) > 5)]
    return kind("\n".join(["No file could be read.", *lines]), next(iter(examples), None))
