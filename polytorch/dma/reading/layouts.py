"""What instruments write around their measurements, and how to tell the two apart."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from polytorch.dma.reading.columns import MODULI, REDUCED_FREQUENCY, no_moduli, pairs_among
from polytorch.io.tables.account import Account
from polytorch.io.tables.blocks import Block
from polytorch.io.tables.sheet import NoTableError, Sheet
from polytorch.io.tables.splitting import SAMPLE_ROWS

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
        is_a_sweep = likeliest.roles & MODULI and likeliest.roles - MODULI
        raise error if is_a_sweep else NoTableError(str(error), error.example)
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
    if has_only_reduced_frequency(block):
        return True
    decades = np.log10(frequency_Hz.max()) - np.log10(frequency_Hz.min())
    return decades > (_CALLED_SHIFTED_DECADES if _is_called_shifted(block) else _SHIFTED_DECADES)


def has_only_reduced_frequency(block: Block) -> bool:
    names = [heading.stem for heading in block.headings if heading.role == "frequency"]
    return bool(names) and all(map(REDUCED_FREQUENCY.matches, names))


def _is_called_shifted(block: Block) -> bool:
    return bool(_names_shifted_data(f"{block.sheet.name} {block.title}"))
