"""From a column's numbers to SI units, by its heading or by the unit that the user gives."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polytorch.errors import InputError
from polytorch.io.tables.headings import Heading
from polytorch.io.tables.options import TableOptions, option
from polytorch.io.tables.sheet import Unclear
from polytorch.io.tables.units import Unit, find_unit, symbols

# What is left of a scale that was not understood, in a unit and in a name that the user chose.
_unit_hides_scale = re.compile(r"\d *(?:\^|[a-z]*pa|psi|n/|dyn)|[×%]|1/[kc°]", re.I).search
_name_hides_scale = re.compile(r"[×^]|^1(?:0+)?/|^sqrt|√").search
_LARGEST_MPA = 1e5


@dataclass(frozen=True)
class Conversion:
    unit: Unit | None  # None for a plain number
    exponent: int = 0  # of ten
    base: float = 0  # of the logarithm, or 0

    def __call__(self, numbers: ArrayLike) -> NDArray[np.float64]:
        values = np.asarray(numbers, dtype=np.float64)
        with np.errstate(over="ignore"):
            values = self.base**values if self.base else values
            power = 10.0 ** abs(self.exponent)
            values = values * power if self.exponent >= 0 else values / power
        return self.unit.to_si(values) if self.unit else values

    def __str__(self) -> str:
        """As it continues the column's name in the account."""
        unit = f", in {self.unit.symbol}" if self.unit else ""
        logarithms = f", as {'decimal' if self.base == 10 else 'natural'} logarithms"
        return (
            unit + f", times 1e{self.exponent}" * bool(self.exponent) + logarithms * bool(self.base)
        )


def conversion_for(
    heading: Heading, options: TableOptions, where: str, numbers: NDArray[np.float64]
) -> Conversion:
    """The conversion of a column. It is refused if the column's unit or scale is unclear.

    Args:
        heading: The column's.
        options: They may give the unit.
        where: The file and column, for a message.
        numbers: The column's, from which a message takes a likely unit.
    """
    if heading.kind == "number":
        return _scaled(heading, None, where)
    name, known = f"{heading.kind}_unit", ", ".join(symbols(heading.kind))
    typed = options.unit(heading.kind)
    given = find_unit(str(typed), heading.kind) if typed else None
    if typed and not given:
        raise InputError(f"{typed!r} is no {heading.kind} unit. Use {known}.")
    if heading.unit:
        conversion = _scaled(heading, heading.unit, where)
        if given and given.to_si(1) not in (heading.unit.to_si(1), conversion(1)):
            raise InputError(
                f"{where} is in {heading.unit.symbol}, which contradicts {option(name, str(typed))}"
                ". That option is for columns without a unit."
            )
        return conversion
    enclosed = "" if heading.scale else "".join(re.findall(r"[(\[/].*", heading.label))
    if _unit_hides_scale(heading.written_unit or enclosed):
        raise _unclear_scale(where)
    if given:
        return _scaled(heading, given, where)
    fault = f"the unclear unit {heading.written_unit!r}" if heading.written_unit else "no unit"
    likely = _likely_unit(heading, numbers)
    raise Unclear(
        f"{where} has {fault}. Give one of {known}, as in {option(name, likely)}.", {name: likely}
    )


def _scaled(heading: Heading, unit: Unit | None, where: str) -> Conversion:
    exponent = heading.scale.exponent(heading.kind, unit) if heading.scale else 0
    if exponent is None or _name_hides_scale(heading.stem):
        raise _unclear_scale(where)
    return Conversion(unit, exponent, heading.scale.base if heading.scale else 0)


def _likely_unit(heading: Heading, numbers: NDArray[np.float64]) -> str:
    if heading.kind == "modulus" and (heading.scale or np.any(numbers > _LARGEST_MPA)):
        return "Pa"
    if heading.kind == "frequency" and re.match("ang|omega|[ωw]", heading.stem):
        return "rad/s"
    return symbols(heading.kind)[0].lstrip("°")


def _unclear_scale(where: str) -> InputError:
    return InputError(
        f"{where} has a scale that is unclear. Put a power of ten before the unit, as in "
        "(10^6 Pa), or give the values themselves."
    )
