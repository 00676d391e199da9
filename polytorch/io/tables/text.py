"""Text to rows of cells: separated by a character, or aligned with spaces."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import accumulate, islice, pairwise
from statistics import multimode

import charset_normalizer

from polytorch.errors import InputError
from polytorch.io.tables import limits
from polytorch.io.tables.numbers import is_number
from polytorch.io.tables.sheet import NoTableError, Row, Sheet

SAMPLE_ROWS = 500

# In aligned text a cell ends at two spaces, or else at any space that no bracketed unit follows.
_ALIGNED_CELLS = {
    "  ": re.compile(r"\S++(?: \S++)*+"),
    " ": re.compile(r"(?:^#+ +)?[^\s(\[]\S*+(?: (?:\([^\s)]*+\)|\[[^\s\]]*+\])(?!\S))?|\S++"),
}
_SEPARATORS = ("\t", ";", ",", "|", *_ALIGNED_CELLS)
_GAP = re.compile(r"\s+")
_DECORATION = re.compile(r"^(?:```.*|[ |+:]*+(?:---|===)[-=+|: ]*+)$", re.M)


def read_text(place: str, content: bytes, rate: Callable[[Sheet], tuple[int, ...]]) -> Sheet:
    """Splits the text at the first separator under which `rate` thinks best of its first rows."""
    lines = _decode(place, content)
    sample = _sample(lines)

    def rating(separator: str) -> tuple[int, ...]:
        try:
            return rate(Sheet.collect(place, _split(place, sample, separator)))
        except InputError:  # if it is still the best separator, the fault is reported below
            return rate(Sheet.collect(place, _split_plainly(sample, separator)))

    separator = max(_SEPARATORS, key=rating)
    return Sheet.collect(place, _split(place, lines, separator), separator=separator)


def _decode(place: str, content: bytes) -> list[str]:
    # The library's ranking expects prose, and takes SMILES and numbers for noise. So it only lists
    # the encodings that fit, and of those UTF-8 is the one that does not fit by accident.
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10
    )
    decoded = max(fitting, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if decoded is None:
        raise NoTableError(
            f"{place} is neither a workbook nor text in UTF-8, UTF-16 or Windows-1252. "
            "Export it as CSV in UTF-8, or as xlsx."
        )
    text = str(decoded).replace("\r\n", "\n").replace("\r", "\n")
    limits.check(place, text.count("\n"), limits.ROWS, "rows")
    lines = _DECORATION.sub("", text.replace("\0", "").replace("\ufeff", "")).split("\n")
    limits.check(place, max(map(len, lines)), limits.LINE_CHARACTERS, "characters in a line")
    return lines


def _sample(lines: list[str]) -> list[str]:
    """The first lines that are not blank: fewer of them where they are very long."""
    first = list(islice(filter(str.strip, lines), SAMPLE_ROWS))
    sizes = accumulate(map(len, first))
    return first[: sum(size <= 2 * limits.LINE_CHARACTERS for size in sizes)]


def _split(place: str, lines: list[str], separator: str) -> Iterator[tuple[int, Row]]:
    if separator in _ALIGNED_CELLS:
        return _split_aligned(lines, _ALIGNED_CELLS[separator])
    return _split_separated(place, lines, separator)


def _split_plainly(lines: list[str], separator: str) -> Iterator[tuple[int, Row]]:
    for number, line in enumerate(lines, 1):
        yield number, tuple(cell.strip(' "') for cell in line.split(separator, limits.COLUMNS - 1))


def _split_separated(place: str, lines: list[str], separator: str) -> Iterator[tuple[int, Row]]:
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for row in reader:
            if reader.line_num > done + 1:  # a stray quote must not swallow the rows below it
                spanned = lines[done : reader.line_num]
                list(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            yield done + 1, tuple(map(str.strip, row))
            done = reader.line_num
    except csv.Error:
        raise InputError(
            f"{place}, line {done + 1}: a quotation mark is never closed, or a cell is over "
            f"{csv.field_size_limit():,} characters long. Close or remove the quote."
        ) from None


def _split_aligned(lines: list[str], cell: re.Pattern[str]) -> Iterator[tuple[int, Row]]:
    """A line with the usual number of cells is taken as it is, and any other is cut by position."""
    sample = [list(cell.finditer(line)) for line in _sample(lines)]
    sample = [row for row in sample if any(is_number(found[0]) for found in row)] or sample
    width = max(multimode(len(row) for row in sample if row), default=0)
    columns = zip(*(row for row in sample if len(row) == width), strict=True)
    spans = [(min(m.start() for m in column), max(m.end() for m in column)) for column in columns]
    gutters = [(left[1], right[0]) for left, right in pairwise(spans)]
    is_aligned = gutters and all(start < end for start, end in gutters)
    for number, line in enumerate(lines, 1):
        row = tuple(cell.findall(line))
        if is_aligned and len(row) not in (0, width):
            row = _cut(line, gutters) or row
        yield number, row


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
