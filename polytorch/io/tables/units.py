"""Units as people write them, and their conversion to kelvin, hertz, pascal and radian."""

import math
import re
import unicodedata
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from polytorch.errors import InputError
from polytorch.io.tables.numbers import UNSIGNED, Notation


@dataclass(frozen=True)
class Unit:
    symbol: str
    kind: str
    spellings: str
    scale: float = 1.0
    offset: float = 0.0

    @property
    def is_si(self) -> bool:
        return (self.scale, self.offset) == (1.0, 0.0)

    def to_si(self, values: ArrayLike) -> NDArray[np.float64]:
        """Converted values keep 14 digits, so that -50.1 °C is 223.05 K and not 223.04999…"""
        values = np.asarray(values, dtype=np.float64)
        if self.is_si:
            return values
        with np.errstate(all="ignore"):
            exact = (values + self.offset) * self.scale
            decimals = 13 - np.floor(np.log10(np.abs(exact)))
            rounded = np.round(exact * 10**decimals) / 10**decimals
        return np.where(np.isfinite(rounded), rounded, exact)


_DEGREES = "(?:â?°|[o?\ufffd]|deg(?:rees?)?|grad)?"  # also as a wrong encoding leaves it
UNITS = (
    Unit("°C", "temperature", _DEGREES + "(?:c|cel|celsius)", offset=273.15),
    Unit("K", "temperature", _DEGREES + "(?:k|kelvin)"),
    Unit("°F", "temperature", _DEGREES + "(?:f|fahrenheit)", 5 / 9, 459.67),
    Unit("Hz", "frequency", "hz|hertz"),
    Unit("kHz", "frequency", "khz", 1e3),
    Unit("rad/s", "frequency", "rad(?:/|per)?s(?:ec)?|rads-1", 1 / math.tau),
    Unit("MPa", "modulus", "mpa", 1e6),
    Unit("Pa", "modulus", "pa|pascal|n/?m2"),
    Unit("kPa", "modulus", "kpa", 1e3),
    Unit("GPa", "modulus", "gpa", 1e9),
    Unit("N/mm²", "modulus", "n/?mm2", 1e6),
    Unit("dyn/cm²", "modulus", "dyn(?:es?)?/?cm2", 0.1),
    Unit("psi", "modulus", "psi", 6894.757293168361),
    Unit("ksi", "modulus", "ksi", 6894757.293168361),
    Unit("deg", "angle", "°|deg(?:rees?)?", math.pi / 180),
    Unit("rad", "angle", "rad(?:ians?)?"),
)


def find_unit(text: str, kind: str) -> Unit | None:
    """The unit of this kind that `text` spells, in any letter case."""
    text = unicodedata.normalize("NFKC", text.replace("˚", "°")).replace("−", "-")
    text = re.sub(r"[\s_.·^()\[\]{}]", "", text)
    if text == "mPa":  # a millipascal or a slip for MPa: nine decades apart
        return None
    spelled = (unit for unit in UNITS if re.fullmatch(unit.spellings, text.lower()))
    return next((unit for unit in spelled if unit.kind == kind), None)


def symbols(kind: str) -> list[str]:
    return [unit.symbol for unit in UNITS if unit.kind == kind]


def split_quantity(text: str, kind: str) -> tuple[str, Unit] | None:
    """`-40 °C` as its number, still text, and its unit."""
    match = re.fullmatch(rf"([-+−]?{UNSIGNED})(.+)", text.strip())
    unit = find_unit(match[2], kind) if match else None
    return (match[1], unit) if match and unit else None


def parse_quantity(text: str, kind: str) -> float:
    """A typed temperature or frequency, such as `25C` or `6.28rad/s`, in kelvin or hertz."""
    example = {"temperature": "25C or 298K", "frequency": "1Hz or 6.28rad/s"}[kind]
    quantity = split_quantity(str(text), kind)
    number = Notation(decimal=".").read(quantity[0]) if quantity else None
    if quantity is None or number is None:
        raise InputError(
            f"{text!r} is not a {kind}. Give a plain number and its unit, such as {example}."
        )
    value = float(quantity[1].to_si(number))
    if not 0 < value < math.inf:
        zero = "absolute zero" if kind == "temperature" else "zero"
        raise InputError(f"{text!r} is not a possible {kind}: it must be finite and above {zero}.")
    return value
