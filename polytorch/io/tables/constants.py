"""Which of the temperatures or frequencies that a user typed belongs to which file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from polytorch.errors import InputError
from polytorch.io.tables.conditions import CONDITIONS
from polytorch.io.tables.numbers import MINUS, Notation
from polytorch.io.tables.options import TableOptions
from polytorch.io.tables.sheet import Unclear
from polytorch.io.tables.stated import UNCLEAR_SIGN, stated_in
from polytorch.io.tables.units import parse_quantity, split_quantity

_NEAR_K = 2  # a typed temperature may be the measured one, and that in the name the set point
_NUMBER = re.compile(rf"(?P<sign>[-{MINUS}mn]|minus_?|neg_?)?(?P<size>\d+(?:\.\d+)?)", re.I)


def for_each_file(options: TableOptions, names: Sequence[str]) -> list[TableOptions]:
    """The options of each named file. A constant is given once for all files, or once for each.

    The values go to the files in order, unless the files' names hold those same values. No order
    of names is the order of their numbers for everyone: a shell puts `T-10` before `T-20`.
    """
    each: list[dict[str, Any]] = [{} for _ in names]
    for kind in CONDITIONS:
        typed = getattr(options, kind)
        if len(typed) <= 1 or not names:
            continue
        if len(typed) != len(names):
            raise InputError(
                f"The option {kind} (--{kind}) has {len(typed)} values for {len(names)} file(s). "
                "Give one for all files, or one for each."
            )
        order = next(_orders_by_name(typed, kind, names), range(len(names)))
        for own, index in zip(each, order, strict=True):
            own[kind] = (typed[index],)
    return [replace(options, **own) for own in each]


def example_for_each(error: InputError, names: Sequence[str]) -> InputError:
    """The error, but where it asks for a temperature, with an example for each of these files."""
    if not isinstance(error, Unclear) or "temperature" not in error.example or len(names) < 2:
        return error
    numbers = [list(_NUMBER.finditer(PurePosixPath(name).stem)) for name in names]
    likely = [
        stated_in(name, "temperature", names).lstrip(UNCLEAR_SIGN)
        or (f"{_signed(found[-1]):g}C" if found and float(found[-1]["size"]) < 270 else "25C")
        for name, found in zip(names, numbers, strict=True)
    ]
    message = f"{error} Give one for all files, or one for each of {', '.join(names)}."
    return Unclear(message, {"temperature": likely})


def _orders_by_name(typed: Sequence[str], kind: str, names: Sequence[str]) -> Iterator[list[int]]:
    """For each way to read the names that gives the typed values: which of them each file gets."""
    values = [parse_quantity(text, kind) for text in typed]
    stated = [stated_in(name, kind, names) for name in names]
    readings = []
    if all(text and text[0] != UNCLEAR_SIGN for text in stated):
        readings.append((values, [parse_quantity(text, kind) for text in stated], _NEAR_K))
    if kind == "temperature":
        bare = [Notation(".").read((split_quantity(text, kind) or "0")[0]) or 0 for text in typed]
        for found in zip(*(list(_NUMBER.finditer(name))[::-1] for name in names), strict=False):
            for hyphen_is_minus in (True, False):
                readings.append((bare, [_signed(number, hyphen_is_minus) for number in found], 0))
    for ours, theirs, slack in readings:
        near = {"atol": slack, "rtol": 0} if kind == "temperature" else {"rtol": 0.01}
        if len(set(theirs)) > 1 and np.allclose(sorted(ours), sorted(theirs), **near):
            ranks = np.argsort(np.argsort(theirs, kind="stable"))
            yield np.argsort(ours, kind="stable")[ranks].tolist()


def _signed(number: re.Match[str], hyphen_is_minus: bool = True) -> float:
    """`m20` is -20, but not in `film20`. The caller says what the hyphen in `iso-20` is."""
    sign, before = number["sign"], number.string[: number.start()][-1:]
    is_part_of_word = sign in ("m", "n") and before.islower()
    is_separator = sign == "-" and before.isalnum() and not hyphen_is_minus
    return float(number["size"]) * (-1 if sign and not (is_part_of_word or is_separator) else 1)
