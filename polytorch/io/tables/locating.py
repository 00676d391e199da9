"""Finds the tables in a sheet: their headers, their units and their rows.

There is no parser for any vendor. A header is a row that holds known names, and a block is the
rows from there to the next header or `[section]` line.
"""

import re
from collections.abc import Callable, Sequence
from itertools import compress, dropwhile, pairwise, takewhile
from statistics import multimode

from polytorch.io.tables.blocks import Block, Title
from polytorch.io.tables.header import read_header, rejoined
from polytorch.io.tables.headings import EXTRA_WORD, Heading, Vocabulary
from polytorch.io.tables.numbers import is_number, starts_as_number
from polytorch.io.tables.sheet import Row, Sheet
from polytorch.io.tables.splitting import SAMPLE_ROWS
from polytorch.io.tables.text import late_headers

_TITLE_ROWS = 200
_is_section = re.compile(r"\[[A-Za-z][a-z]{2}[\w :]*\]").fullmatch
is_repeat_unit = re.compile(r"[^\s*]*+\*[^\s*]++\*\S*+").fullmatch  # by its two ends alone
_is_word = re.compile(r"[^\s,;|]+").fullmatch


def find_blocks(sheet: Sheet, vocabulary: Vocabulary) -> list[Block]:
    rows = sheet.rows
    headers = _find_headers(rows, vocabulary)
    if not headers:
        return [_unknown_block(sheet, vocabulary)] if rows else []
    sections, first = _find_sections(rows), min(headers)
    starts = headers.union(sections) if sections and sections[0] < first else headers
    blocks = []
    for start, end in pairwise([*sorted(starts), len(rows)]):
        if start in headers:
            blocks.append(_block(sheet, vocabulary, start, end))
        elif start > first and end not in headers:
            blocks.append(Block(sheet, (), (), rows[start:end], sheet.lines[start:end]))
    # Names with no values under them are words in a title or in a list of settings.
    blocks = list(dropwhile(lambda block: _filled_columns(block) == 0, blocks)) or blocks
    above = Block(sheet, (), (), rows[:first], sheet.lines[:first])
    strays = above.keeping([_could_be_data(row, blocks[0].headings) for row in above.rows])
    return [strays, *blocks] if strays.rows else blocks


def rate(sheet: Sheet, vocabulary: Vocabulary) -> tuple[int, ...]:
    """How well a separator did: known columns with values, else known names and rows that agree."""
    ratings: list[tuple[int, ...]] = [(0, 0, 0)]
    for block in find_blocks(sheet, vocabulary):
        if filled := _filled_columns(block):
            exact = sum(bool(h.role) and h.rank != EXTRA_WORD for h in block.headings)
            ratings.append((filled, _filled_columns(block, is_number), exact))
            continue
        names = len(block.roles)
        agreeing = sum(len(row) == len(block.headings) for row in block.rows if any(row[1:]))
        ratings.append((0, names * (names > 1), agreeing * (2 * agreeing > len(block.rows))))
    return max(ratings)


def _filled_columns(block: Block, is_value: Callable[[str], object] = starts_as_number) -> int:
    """How many known columns hold a value of their kind."""
    fits = {
        index: is_value if heading.is_numeric else _is_word
        for index, heading in enumerate(block.headings)
        if heading.role
    }
    return sum(any(i < len(row) and fit(row[i]) for row in block.rows) for i, fit in fits.items())


def _could_be_data(row: Row, headings: Sequence[Heading]) -> bool:
    """For the rows above a header, which a spreadsheet's sort can put there."""
    known = [(cell, h.is_numeric) for cell, h in zip(row, headings, strict=False) if h.role]
    values = [is_number(cell) if numeric else is_repeat_unit(cell) for cell, numeric in known]
    return len(row) == len(headings) and len(values) > 1 and all(values)


def _find_sections(rows: list[Row]) -> list[int]:
    return [index for index, row in enumerate(rows) if _is_section(row[0]) and not any(row[1:])]


def _find_headers(rows: list[Row], vocabulary: Vocabulary) -> set[int]:
    """Every row with two known names. Where there is none, the fullest row with one."""
    counts = dict(enumerate(map(vocabulary.count, rows[:SAMPLE_ROWS])))
    if max(counts.values(), default=0) < 2:
        late = late_headers([any(map(is_number, row)) for row in rows])
        counts |= {index: vocabulary.count(rows[index]) for index in late}
    if max(counts.values(), default=0) < 2:
        top = takewhile(lambda row: not any(map(is_repeat_unit, row)), rows[:SAMPLE_ROWS])
        named = [row for row in compress(top, counts.values()) if not any(map(is_number, row))]
        header = max(named, key=_filled_cells, default=None)
        return {index for index, row in enumerate(rows) if row == header}

    first = next(index for index, count in counts.items() if count >= 2)
    best = rows[max(counts, key=counts.__getitem__)]
    headings = vocabulary.read(best, [""] * len(best))
    probe = next((index for index, heading in enumerate(headings) if heading.is_numeric), 0)

    def is_header(index: int, row: Row) -> bool:
        if index in counts:
            count = counts[index]
        elif probe < len(row) and starts_as_number(row[probe]):
            return False
        else:
            count = vocabulary.count(row)
        if count == 1 and index > first:  # another table, whose rows must not pass for ours
            return _filled_cells(row) > 2 and not any(map(starts_as_number, row))
        return count >= 2

    return {index for index, row in enumerate(rows) if is_header(index, row)}


def _block(sheet: Sheet, vocabulary: Vocabulary, start: int, end: int) -> Block:
    """The block whose header is row `start`, with the rows of units and conditions around it."""
    above = sheet.rows[start - 1] if start else ()
    below = sheet.rows[start + 1 : min(start + 3, end)]
    names = sheet.rows[start]
    if sheet.separator == " ":
        width = max(map(len, sheet.rows[start + 1 : min(start + 20, end)]), default=len(names))
        names = rejoined(names, width, vocabulary) if width < len(names) else names
    headings, extra = read_header(above, names, below, vocabulary)
    top = start
    while top > max(start - _TITLE_ROWS, 0) and not _is_numbers(sheet.rows[top - 1]):
        top -= 1
    title = Title(sheet.lines[start], sheet.rows[top:start])
    body = slice(start + 1 + extra, end)
    return Block(sheet, (title,), headings, sheet.rows[body], sheet.lines[body])


def _unknown_block(sheet: Sheet, vocabulary: Vocabulary) -> Block:
    """A table with no known name starts at its first row of the usual width, or has no header."""
    sample = sheet.rows[:SAMPLE_ROWS]
    usual = max(multimode(map(_filled_cells, sample)))
    for start, row in enumerate(sample):
        if usual == 1 or any(is_number(cell) or is_repeat_unit(cell) for cell in row):
            break
        if _filled_cells(row) >= usual:
            return _block(sheet, vocabulary, start, len(sheet.rows))
    blank = ("",) * max(map(len, sample))
    titles, headings = (Title(0, sheet.rows[:start]),), vocabulary.read(blank, blank)
    return Block(sheet, titles, headings, sheet.rows[start:], sheet.lines[start:])


def _is_numbers(row: Row) -> bool:
    """Whether the row is one of a table, and not a setting such as `Points: 1 17`."""
    numbers = sum(map(bool, map(is_number, row)))
    return not row[0].endswith(":") and numbers > 1 and 2 * numbers > _filled_cells(row)


def _filled_cells(row: Row) -> int:
    return len(row) - row.count("")
