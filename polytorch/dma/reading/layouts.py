"""What instruments write around their measurements, and how to tell the two apart."""

import re
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pandas as pd

from polytorch.dma.reading.columns import MODULI, no_moduli, pairs_among
from polytorch.io.tables.account import Account
from polytorch.io.tables.blocks import Block
from polytorch.io.tables.numbers import is_missing, is_number, starts_as_number
from polytorch.io.tables.sheet import NoTableError, Row, Sheet
from polytorch.io.tables.text import SAMPLE_ROWS

SHIFTED = "of a shifted master curve"

_is_signal = re.compile(r"Sig\d+\s+(.+)").fullmatch
_names_shifted_data = re.compile(r"master[\s_-]*curve|shift[\s_-]*factor", re.I).search

# No instrument's frequencies span the first. A so-called master curve need only span the second.
_SHIFTED_DECADES, _CALLED_SHIFTED_DECADES = 9, 5


def with_signal_names(sheet: Sheet) -> Sheet:
    """TA Universal Analysis lists its columns on `Sig1`… lines. Make `StartOfData` their header."""
    names = []
    for index, row in enumerate(sheet.rows[:SAMPLE_ROWS]):
        line = " ".join(row).strip()
        if signal := _is_signal(line):
            names.append(signal[1])
        elif line == "StartOfData" and names:
            rows = [tuple(names), *sheet.rows[index + 1 :]]
            return replace(sheet, rows=rows, lines=sheet.lines[index:])
    return sheet


def with_moduli(blocks: list[Block], account: Account) -> list[Block]:
    """The blocks that hold moduli. A sheet without any, such as one of settings, is passed over."""
    found = [block for block in blocks if pairs_among(block.roles)]
    if not found:
        likeliest = max(blocks, key=lambda block: len(block.roles))
        error = no_moduli(likeliest, likeliest.roles)
        raise error if likeliest.roles & MODULI else NoTableError(str(error))
    places = {block.place for block in found}
    for block in blocks:
        if not pairs_among(block.roles) and (block.place in places or block.roles & MODULI):
            account.leave_out(block.place, "outside any table of moduli", block.lines, "line")
    return found


def without_appended_curves(blocks: list[Block], account: Account) -> list[Block]:
    """Drops the master curves added to the sweeps. The file's own title may just mention one."""
    if all(map(_is_called_shifted, blocks)):
        return blocks
    sweeps: list[Block] = []
    for block in blocks:
        if _is_called_shifted(block) and (sweeps or block.sheet.name):
            account.leave_out(block.place, SHIFTED, block.lines)
        else:
            sweeps.append(block)
    return sweeps


def is_shifted(block: Block, frequency_Hz: pd.Series) -> bool:
    decades = np.log10(frequency_Hz.max()) - np.log10(frequency_Hz.min())
    return decades > (_CALLED_SHIFTED_DECADES if _is_called_shifted(block) else _SHIFTED_DECADES)


def without_notes(block: Block, account: Account, only_trailing: bool = False) -> Block:
    """The block without the remarks and trailer lines that stand among its rows."""
    numeric = [i for i, heading in enumerate(block.headings) if heading.is_numeric]
    if not numeric:
        return block

    def is_data(row: Row) -> bool:
        if numeric[-1] < len(row) and starts_as_number(row[numeric[0]]):
            return True
        filled = [cell for cell in row if cell]
        if is_missing(filled[0]):
            return True
        numbers = sum(bool(starts_as_number(row[i])) for i in numeric if i < len(row))
        is_sparse = 2 * len(filled) <= len(block.headings) and not is_number(filled[0])
        is_remark = filled[0][0] == "#" or (is_sparse and numbers < min(2, len(numeric)))
        return not (is_remark or (numbers == 0 and len(numeric) > 2))

    data = list(map(is_data, block.rows))
    if only_trailing:
        data = list(accumulate(reversed(data), max))[::-1]
    notes = (line for line, keep in zip(block.lines, data, strict=True) if not keep)
    account.leave_out(block.place, "of text", notes, noun="line")
    return block.keeping(data)


def _is_called_shifted(block: Block) -> bool:
    return bool(_names_shifted_data(f"{block.sheet.name} {block.title}"))
