"""Each row's temperature or frequency: from its column, the user, a title or the file's name."""

from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from polytorch.errors import InputError
from polytorch.io.tables.blocks import Block, Title
from polytorch.io.tables.columns import AMBIGUOUS, Columns, Values
from polytorch.io.tables.headings import CHOSEN, DOUBTFUL
from polytorch.io.tables.numbers import Notation
from polytorch.io.tables.options import column_option, option
from polytorch.io.tables.sheet import Unclear
from polytorch.io.tables.stated import UNCLEAR_SIGN, set_in, stated_in
from polytorch.io.tables.units import parse_quantity, split_quantity

CONDITIONS = {"temperature": "temperature_K", "frequency": "frequency_Hz"}
_EXAMPLES = {"temperature": "25C", "frequency": "1Hz"}


def read_condition(
    columns: Columns, kind: str, candidates: Sequence[int], required: bool = True
) -> Values:
    """A temperature or a frequency for each row of a block, in kelvin or hertz.

    Args:
        columns: The block's columns.
        kind: `temperature` or `frequency`.
        candidates: The columns that have that role.
        required: If false, the result is all NaN where nothing states the condition.
    """
    block, headings = columns.block, columns.block.headings
    if getattr(columns.options, kind):
        return _given(columns, kind, candidates)
    named = [i for i in candidates if headings[i].label not in ("t", "F")]  # time and force too
    if any(
        headings[i].rank == CHOSEN or (i in named and not columns.is_spare(i)) for i in candidates
    ):
        return _from_column(columns, kind, candidates)
    if unknown := [index for index in block.unknown_numbers(kind) if not columns.is_spare(index)]:
        raise _lacks(block, kind, unknown)
    if (stated := _stated(columns, kind)) is not None:
        return stated
    # A column of zeros is believed only as a temperature, and only if nothing else gives one.
    if any(any(block.cells[i]) and (kind == "temperature" or i not in named) for i in candidates):
        return _from_column(columns, kind, candidates)
    if required:
        knows_a_name = any(heading.role and heading.rank != CHOSEN for heading in headings)
        raise _lacks(block, kind, [] if knows_a_name else block.unknown_numbers())
    return np.full(len(block.rows), np.nan)


def constant(columns: Columns, kind: str, text: str, origin: str) -> Values:
    """The quantity that `text` spells, for every row. The account says `origin` of it."""
    number, unit = split_quantity(text, kind) or ("", None)
    value = (Notation(decimal=".") if "." in number else columns.notation).read(number)
    if value is None or unit is None:
        raise InputError(f"{columns.block.place}: the {kind} {text!r} {AMBIGUOUS}.")
    columns.account.take(columns.block.place, f"{kind}: {origin}")
    columns.account.units.setdefault(kind, unit.symbol)
    return np.full(len(columns.block.rows), unit.to_si(value))


def _from_column(columns: Columns, kind: str, candidates: Sequence[int]) -> Values:
    """A condition that is written only once for each sweep holds for the blank cells below it."""
    index = columns.choose(candidates)
    values, block = columns.quantity(index), columns.block
    if "" not in block.cells[index]:
        return values
    starts = np.flatnonzero(np.array(block.cells[index]) != "")
    others = [
        block.cells[i] for i, h in enumerate(block.headings) if h.role in CONDITIONS.keys() - {kind}
    ]
    if len(others) != 1 or not starts.size or starts[0] or 2 * len(starts) > len(values):
        return values
    sweeps = np.split(np.array(others[0]), starts[1:])
    if not all(len(set(sweep)) == len(sweep) > 1 and all(sweep) for sweep in sweeps):
        return values
    if len({sweep[0] for sweep in sweeps}) > 1:
        return values
    columns.account.take(block.place, f"{kind}: a blank cell repeats the one above it")
    return np.repeat(values[starts], list(map(len, sweeps)))


def _given(columns: Columns, kind: str, candidates: Sequence[int]) -> Values:
    block, (text, *_) = columns.block, getattr(columns.options, kind)
    own = [i for i in candidates if block.headings[i].rank < DOUBTFUL and not columns.is_spare(i)]
    if own or len(set(_in_titles(block, kind)) - {""}) > 1:
        where = f"column {block.headings[own[0]].label!r}" if own else "the titles of its tables"
        raise InputError(
            f"{block.place} has its own {kind}, in {where}. "
            f"Leave out {option(kind, text)}, which is for files without one."
        )
    parse_quantity(text, kind)
    return constant(columns, kind, text, f"{text}, as given")


def _stated(columns: Columns, kind: str) -> Values | None:
    """What the titles say, or else the sheet's name, or else the file's."""
    block = columns.block
    in_titles = _in_titles(block, kind)
    if len(in_titles) > 1 and any(in_titles[1:]):
        if not all(in_titles) or any(text[0] == UNCLEAR_SIGN for text in in_titles):
            return None
        columns.account.take(block.place, f"{kind}: from the title of each table")
        first = split_quantity(in_titles[0], kind)
        columns.account.units.setdefault(kind, first[1].symbol if first else "")
        values = np.array([parse_quantity(text, kind) for text in in_titles])
        return values[block.titles_of(block.lines)]
    *folders, name = PurePosixPath(block.file).parts or [""]
    for text, origin in (
        (in_titles[0] if in_titles else "", "the text above the table"),
        (stated_in(block.sheet.name, kind, block.neighbours), "the sheet's name"),
        (stated_in(name, kind, block.neighbours), "the file's name"),
        (stated_in("/".join(folders), kind, block.neighbours), "the folder's name"),
    ):
        if text.startswith(UNCLEAR_SIGN):
            raise Unclear(
                f"{block.place}: the {kind} in {origin} may be {text[1:]} or -{text[1:]}. "
                f"Say which, as in {option(kind, text[1:])}.",
                {kind: [text[1:]]},
            )
        if text:
            return constant(columns, kind, text, f"{text}, from {origin}")
    return None


def _in_titles(block: Block, kind: str) -> list[str]:
    nearest = [line for title in block.titles[:100] for line in title.nearest]

    def in_title(title: Title) -> str:
        lines = [" ".join(filter(None, row)) for row in title.rows]
        return set_in(lines, kind) or stated_in(" | ".join(title.nearest), kind, nearest)

    return list(map(in_title, block.titles))


def _lacks(block: Block, kind: str, likely: Sequence[int]) -> Unclear:
    return block.lacks(
        f"{kind} column",
        f"Give a constant {kind} as in {option(kind, _EXAMPLES[kind])}, "
        f"or name the column with {column_option(kind)}",
        {"columns": {kind: block.typed_name(likely[0])}} if likely else {kind: [_EXAMPLES[kind]]},
    )
