"""A header of several rows: the names, their units, and the conditions of a wide table."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from polytorch.io.tables.headings import EXTRA_WORD, Heading, Vocabulary
from polytorch.io.tables.names import find_condition
from polytorch.io.tables.numbers import is_number
from polytorch.io.tables.scales import split_scale
from polytorch.io.tables.sheet import Row, padded
from polytorch.io.tables.units import find_unit

_LONGEST_RUN = 5  # words in one name


def read_header(
    above: Row, names: Row, below: Sequence[Row], vocabulary: Vocabulary
) -> tuple[tuple[Heading, ...], int]:
    """The headings, and how many of the rows `below` the names are part of the header."""
    above, groups = padded(above, len(names)), ("",) * len(names)
    if _are_conditions(above) and _repeats_a_name(names, vocabulary):
        names = _under_conditions(names, above)
    elif len(set(above) - {""}) > 1 and _repeats_a_name(names, vocabulary):
        groups = _spread(above)
    if _starts_the_names(above, names, vocabulary):
        names = _completed(names, above, vocabulary)
    units, extra = ("",) * len(names), 0
    for count, row in enumerate(below, 1):
        row, headings = padded(row, len(names)), vocabulary.read(names, units)
        if _are_conditions(row) and _repeats_a_name(_spread(names), vocabulary):
            names, extra = _over_conditions(names, row), count
        elif _are_units(row, headings):
            units, extra = row, count
        elif any(cell for cell, h in zip(row, headings, strict=True) if h.role or is_number(cell)):
            break
    headings = vocabulary.read(names, units)
    if any(groups):
        headings = tuple(replace(h, group=group) for h, group in zip(headings, groups, strict=True))
    return headings, extra


def rejoined(words: Row, width: int, vocabulary: Vocabulary) -> Row:
    """A header that was split at every space, as `width` names, if the known names show how."""
    names, start = [], 0
    while start < len(words):
        runs = (words[start : start + length] for length in range(_LONGEST_RUN, 1, -1))
        run = next((run for run in runs if _is_one_name(run, vocabulary)), words[start : start + 1])
        names.append(" ".join(run))
        start += len(run)
    if len(names) > width:  # an unknown word without a unit starts the unknown name after it
        is_unknown = [not vocabulary.role_of(name) for name in names]
        for index in reversed(range(len(names) - 1)):
            if is_unknown[index] and is_unknown[index + 1] and names[index].isalpha():
                names[index : index + 2] = [" ".join(names[index : index + 2])]
    return tuple(names) if len(names) == width else words


def _is_one_name(words: Row, vocabulary: Vocabulary) -> bool:
    (heading,) = vocabulary.read([" ".join(words)], [""])
    is_exact = bool(heading.role) and heading.rank != EXTRA_WORD and words[-1] not in ("t", "F")
    return is_exact and (bool(heading.unit) or not heading.written_unit)


def _starts_the_names(above: Row, names: Row, vocabulary: Vocabulary) -> bool:
    """Whether some names stand a row higher, as they do in cells that are merged downwards."""
    higher = [top for top, name in zip(above, names, strict=True) if not name]
    return bool(vocabulary.count(higher)) and not any(map(is_number, above))


def _completed(names: Row, above: Row, vocabulary: Vocabulary) -> Row:
    """A blank name is the one above it. A name without a unit takes that of its group above."""
    completed = []
    for name, top, group in zip(names, above, _spread(above), strict=True):
        (heading,) = vocabulary.read([name], [""])
        unit = re.search(r"[(\[][^()\[\]]+[)\]]$", group)
        inherits = unit and heading.kind not in ("", "number", "text") and not heading.written_unit
        completed.append(f"{name} {unit[0]}" if unit and inherits else name or top)
    return tuple(completed)


def _are_units(row: Row, headings: Sequence[Heading]) -> bool:
    known = [(cell, h.kind) for cell, h in zip(row, headings, strict=True) if h.role]
    if any(is_number(cell) and kind != "number" for cell, kind in known):
        return False
    scaled = (split_scale("", cell, shares=True)[2] for cell, _ in known if not is_number(cell))
    return set(row) <= {"", "-"} or any(find_unit(*pair) for pair in known) or any(scaled)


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
