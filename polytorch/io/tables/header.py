"""A header of several rows: the names, their units, and the conditions of a wide table."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from polytorch.io.tables.headings import Heading, Vocabulary, find_condition
from polytorch.io.tables.numbers import is_number
from polytorch.io.tables.sheet import Row, padded
from polytorch.io.tables.units import find_unit


def read_header(
    above: Row, names: Row, below: Sequence[Row], vocabulary: Vocabulary
) -> tuple[tuple[Heading, ...], int]:
    """The headings, and how many of the rows `below` the names are part of the header."""
    if _are_conditions(above) and _repeats_a_name(names, vocabulary):
        names = _under_conditions(names, padded(above, len(names)))
    units, extra = ("",) * len(names), 0
    for count, row in enumerate(below, 1):
        row, headings = padded(row, len(names)), vocabulary.read(names, units)
        if _are_conditions(row) and _repeats_a_name(_spread(names), vocabulary):
            names, extra = _over_conditions(names, row), count
        elif _are_units(row, headings):
            units, extra = row, count
        elif any(cell for cell, h in zip(row, headings, strict=True) if h.role or is_number(cell)):
            break
    return vocabulary.read(names, units), extra


def _are_units(row: Row, headings: Sequence[Heading]) -> bool:
    known = [(cell, h.kind) for cell, h in zip(row, headings, strict=True) if h.role]
    if any(is_number(cell) and kind != "number" for cell, kind in known):
        return False
    return set(row) <= {"", "-"} or any(find_unit(cell, kind) for cell, kind in known)


def _are_conditions(row: Row) -> bool:
    """Whether the row labels the column groups of a wide table: `1 Hz`, `10 Hz`."""
    others = [cell for cell in row if cell and not find_condition(cell)]
    return len(others) <= 1 and len({find_condition(cell) for cell in row} - {""}) >= 2


def _repeats_a_name(names: Row, vocabulary: Vocabulary) -> bool:
    known = [name for name in names if vocabulary.count([name])]
    return len(set(known)) < len(known)


def _under_conditions(names: Row, conditions: Row) -> Row:
    """Each repeated name with the condition above it. A blank one is named by the cell above."""
    counts = Counter(names)
    return tuple(
        f"{name} {find_condition(group)}".strip() if name and counts[name] > 1 else name or top
        for name, group, top in zip(names, _spread(conditions), conditions, strict=True)
    )


def _over_conditions(names: Row, conditions: Row) -> Row:
    return tuple(
        f"{group} {condition}" if condition else name
        for name, group, condition in zip(names, _spread(names), conditions, strict=True)
    )


def _spread(row: Row) -> Row:
    """Each cell also covers the blanks to its right, as a merged cell does."""
    return tuple(accumulate(row, lambda left, cell: cell or left))
