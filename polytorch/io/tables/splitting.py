"""Lines of text to rows of cells: separated by a character, or aligned with spaces."""

import csv
import re
from collections.abc import Iterator
from itertools import accumulate, islice, pairwise
from statistics import multimode

from polytorch.errors import InputError
from polytorch.io.tables import limits
from polytorch.io.tables.numbers import is_number
from polytorch.io.tables.sheet import Row, Sheet

SAMPLE_ROWS = 500
_MOST_OPEN_QUOTES = 100

# In aligned text a cell ends at two spaces, or else at any space that no bracketed unit follows.
_ALIGNED_CELLS = {
    "  ": re.compile(r"\S++(?: \S++)*+"),
    " ": re.compile(r"(?:^#+ +)?[^\s(\[]\S*+(?: (?:\([^\s)]*+\)|\[[^\s\]]*+\])(?!\S))?|\S++"),
}
_CHARACTERS = ("\t", ";", ",", "|")
_TABS_OR_SPACES = ("\t  ", "\t ")  # each line is split at its tabs, if it has any
has_number_at_an_end = re.compile(r"^\s*+[-+]?\.?\d|[\s,;|][-+]?\d[-+\d.eE]*+\s*+$").search
_GAP = re.compile(r"\s+")


def likely_separators(sample: list[str]) -> tuple[str, ...]:
    """The separators to try, in order of preference."""
    is_mixed = len({"\t" in line.strip() for line in sample}) == 2
    return (*_CHARACTERS, *_TABS_OR_SPACES * is_mixed, *_ALIGNED_CELLS)


def sample_of(lines: list[str], rows: int = SAMPLE_ROWS) -> list[str]:
    """The first lines that are not blank: fewer of them where they are very long."""
    first = list(islice(filter(str.strip, lines), rows))
    sizes = accumulate(map(len, first))
    return first[: sum(size <= 2 * limits.LINE_CHARACTERS for size in sizes)]


def split(place: str, lines: list[str], separator: str) -> Sheet:
    open_quotes: set[int] = set()
    if separator in _ALIGNED_CELLS:
        rows = _split_aligned(lines, _ALIGNED_CELLS[separator])
    elif separator in _TABS_OR_SPACES:
        rows = _split_at_tabs_or_spaces(lines, _ALIGNED_CELLS[separator[1:]])
    else:
        rows = _split_separated(place, lines, separator, open_quotes)
    sheet = Sheet.collect(place, rows, separator=separator)
    sheet.open_quotes.update(open_quotes)
    return sheet


def _split_at_tabs_or_spaces(lines: list[str], cell: re.Pattern[str]) -> Iterator[tuple[int, Row]]:
    spaced = _split_aligned(["" if "\t" in line.strip() else line for line in lines], cell)
    for line, (number, row) in zip(lines, spaced, strict=True):
        yield number, row or tuple(map(str.strip, line.split("\t")))


def split_plainly(lines: list[str], separator: str) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(lines, 1):
        yield number, tuple(cell.strip(' "') for cell in line.split(separator, limits.COLUMNS - 1))


def _split_separated(
    place: str, lines: list[str], separator: str, open_quotes: set[int]
) -> Iterator[tuple[int, Row]]:
    """A line whose quotation mark never closes is split plainly, and entered in `open_quotes`."""
    done = 0
    while done < len(lines):
        start, rest = done, (f"{line}\n" for line in islice(lines, done, None))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True)
        try:
            for row in reader:
                end = start + reader.line_num
                if end > done + 1:
                    _check_quotes(lines[done:end], separator)
                yield done + 1, tuple(map(str.strip, row))
                done = end
        except csv.Error:
            if len(open_quotes) == _MOST_OPEN_QUOTES or '"' not in lines[done]:
                raise InputError(
                    f"{place}, line {done + 1}: a quotation mark is never closed, or a cell is "
                    f"over {csv.field_size_limit():,} characters long. Close or remove the quote."
                ) from None
            done += 1
            open_quotes.add(done)
            yield done, next(split_plainly([lines[done - 1]], separator))[1]


def _check_quotes(lines: list[str], separator: str) -> None:
    """A cell may span lines, but a stray quote must not swallow them, up to the one in `E"`."""
    (row,) = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    if row[0].endswith((f"{separator}E", f"{separator}G")):
        raise csv.Error


def _split_aligned(lines: list[str], cell: re.Pattern[str]) -> Iterator[tuple[int, Row]]:
    """Each table has its own alignment. Text between rows of different lengths starts a new one."""
    numeric = [index for index, line in enumerate(lines) if has_number_at_an_end(line)]
    starts = [
        above + 1
        for above, below in pairwise(numeric)
        if any(map(str.strip, lines[above + 1 : below]))
        and len(cell.findall(lines[above])) != len(cell.findall(lines[below]))
    ]
    for start, end in pairwise([0, *starts, len(lines)]):
        yield from enumerate(_split_one_table(lines[start:end], cell), start + 1)


def _split_one_table(lines: list[str], cell: re.Pattern[str]) -> Iterator[Row]:
    """A line with the usual number of cells is taken as it is, and any other is cut by position."""
    sample = [list(cell.finditer(line)) for line in sample_of(lines)]
    sample = [row for row in sample if any(is_number(found[0]) for found in row)] or sample
    width = max(multimode(len(row) for row in sample if row), default=0)
    columns = zip(*(row for row in sample if len(row) == width), strict=True)
    spans = [(min(m.start() for m in column), max(m.end() for m in column)) for column in columns]
    gutters = [(left[1], right[0]) for left, right in pairwise(spans)]
    is_aligned = gutters and all(start < end for start, end in gutters)
    for line in lines:
        row = tuple(cell.findall(line))
        if is_aligned and len(row) not in (0, width):
            row = _cut(line, gutters) or row
        yield row


def _cut(line: str, gutters: list[tuple[int, int]]) -> Row | None:
    """Cuts at the widest gap in each gutter. None for a line, such as a title, that crosses one."""
    line = line.ljust(gutters[-1][1])
    cuts = [0]
    for start, end in gutters:
        gaps = [gap.span() for gap in _GAP.finditer(line, start, end)]
        if not gaps:
            return None
        cuts.append(max(gaps, key=lambda gap: (gap[1] - gap[0], start in gap or end in gap))[0])
    return tuple(line[start:end].strip() for start, end in pairwise([*cuts, len(line)]))
