"""A temperature or frequency that a name, a title or a list of settings states with its unit."""

import re
from collections.abc import Iterator, Sequence

from polytorch.io.tables.numbers import MINUS, is_ambiguous

UNCLEAR_SIGN = "±"  # starts a temperature that may be negative or not: `iso-20C`, `M20C`

_COLDEST_C = 150  # no DMA cools far below -150 °C
_HOTTEST_C = 600  # nor do the ovens for polymers go past this
_MINUS_WORDS = "minus|neg(?:ative)?|moins|menos|マイナス|零下|负"
_UNITS = {
    "temperature": r"(?:°|º|o|deg(?:rees?)?[ _]?)[ ]?[CFcf]|℃|[Cc]|K|(?<=\d\d)F",
    "frequency": r"[km]?Hz|hz|HZ|rad[/_]?(?:per)?s(?:ec)?",
}
_QUANTITIES = {
    kind: re.compile(
        rf"(?P<sign>(?i:{_MINUS_WORDS})[ _-]?|(?<![A-SU-Za-z])[mnMN]|[-{MINUS}])?"
        r"(?<![\d.])(?P<number>\d+(?:[.,p]\d+)?)[ _]?"
        rf"(?P<unit>{units})(?![A-Za-z\d])(?!/|[ _-]?(?:per[ _]?)?min(?!us))"
    )
    for kind, units in _UNITS.items()
}
# What precedes or follows a quantity that is not the condition of the measurement.
_TREATMENT = (
    r"cur(?:e|ed|ing)|age(?:d|ing)|aging|anneal[a-z]*|dr(?:ied|ying)|mou?lded|stored|heated"
)
_DURATION = r"\d[\d.]* ?(?:h|hrs?|hours?|min|d|days?|weeks?)(?![a-z])"
_precedes_another = re.compile(
    rf"(?<![a-z])(?<![CK][_/-])(?:(?:post)?(?:{_TREATMENT})|start|initial|final|end|max|min|tg|tm|to"
    rf"|from|fig|figure|batch|lot|ambient|room)(?:[ _.:=-]*(?:at|for|{_DURATION}|temp[a-z]*"
    r"|freq[a-z]*))*[ _.:=-]*$",
    re.I,
).search
_follows_another = re.compile(
    rf"[ _-]*(?:(?:post)?(?:{_TREATMENT})|(?:for )?{_DURATION})", re.I
).match
_is_molar_mass = re.compile(r"(?:M[wn]?|P[A-Z]+)[ _=-]*\d+0K$").search
# Letters that run into a number make it a grade, as in PA66C, unless they announce a temperature.
_ends_in_letter = re.compile(r"[A-Za-z]$").search
_announces = re.compile(
    r"(?:(?<![a-z])(?:t[mp]?|[mnp]|at)|temp[a-z]*|iso[a-z]*|sweep|plus)$", re.I
).search
_SETTINGS = {
    kind: re.compile(
        rf"(?<![a-z] )(?<![a-z])(?:(?:test|sample|set|angular) )?(?:{names})\b[ .:=,;]*"
        r"(?:[(\[](?P<before>[^)\]]+)[)\]][ :=,;]*)?"
        rf"(?P<number>[-{MINUS}]?\d+(?:[.,]\d+)?)(?![\d.,]?\d)(?(before)(?! *\d)| *(?P<after>\S+))",
        re.I,
    )
    for kind, names in (("temperature", "t|temp(?:erature?)?"), ("frequency", "f|freq(?:uency)?"))
}


def stated_in(text: str, kind: str, neighbours: Sequence[str] = ()) -> str:
    """The one quantity of this kind in a name or title, as in `-20C`. Otherwise empty.

    `neighbours` are names of the same style, which can show what a hyphen means.
    """
    found = set(_quantities(text, kind, neighbours))
    if len(found) > 1:  # beside a temperature in °C, 200K is a molar mass
        found = {quantity for quantity in found if not quantity.endswith("K")}
    return found.pop() if len(found) == 1 else ""


def set_in(lines: Sequence[str], kind: str) -> str:
    """The one quantity that a list of settings gives, as in `Temperature (°C): 25`."""
    settings = (found for line in lines for found in _SETTINGS[kind].finditer(line))
    texts = (found["number"] + (found["before"] or found["after"]) for found in settings)
    found = {stated_in(text.rstrip(",;"), kind) for text in texts} - {""}
    return found.pop() if len(found) == 1 else ""


def _quantities(text: str, kind: str, neighbours: Sequence[str]) -> Iterator[str]:
    for found in _QUANTITIES[kind].finditer(text[:500]):
        before, number = text[: found.start()], found["number"].replace("p", ".")
        unit, size = found["unit"].replace("_s", "/s"), float(number.replace(",", "."))
        may_be_decimals = re.search(r"(?<![A-Za-z\d])\d{1,3}_$", before) and not found["sign"]
        if (
            _precedes_another(before)
            or (kind == "temperature" and _follows_another(text, found.end()))
            or _is_molar_mass(text[: found.end()])
            or (unit == "K" and not 100 <= size <= 800)
            or (unit in ("C", "c") and not found["sign"] and _is_grade(before, size, neighbours))
            or (may_be_decimals and (len(number) == 1 or number[0] == "0"))  # 0_1Hz
            or ("," in number and is_ambiguous(number))
        ):
            continue
        sign = ""
        if found["sign"] and kind == "temperature" and unit != "K" and size > 0:
            is_joined = found["sign"] == "-" and before[-1:].isalnum()
            sign = _sign_of_hyphen(before, size, neighbours) if is_joined else "-"
            if found["sign"] in ("M", "N"):  # these may as well label a material
                sign = UNCLEAR_SIGN
        yield sign + number.replace(",", ".") + unit


def _is_grade(before: str, size: float, neighbours: Sequence[str]) -> bool:
    """Whether a number before a bare C names a material. In a series of names it does not."""
    numbers = (re.match(rf"{re.escape(before)}(-?\d+)", name) for name in neighbours)
    varies = len({number[1] for number in numbers if number}) > 1
    return size > _HOTTEST_C or bool(_ends_in_letter(before) and not (_announces(before) or varies))


def _sign_of_hyphen(before: str, size: float, neighbours: Sequence[str]) -> str:
    """What the hyphen in `iso-20C` is: `-`, nothing but a separator, or `UNCLEAR_SIGN`."""
    endings = [name.removeprefix(before) for name in neighbours if name.startswith(before)]
    if any(re.match(r"[+ _]?\d", ending) for ending in endings):  # iso20C
        return "-"
    others = [re.match(r"-(?:(\d+)(?![.,p\d])|[-m])", ending) for ending in endings]
    sizes = [size, *(int(other[1] or 0) for other in others if other)]  # iso--20C, iso-0C, iso-180C
    separates_words = "-" in before and not re.search("[_ ]", before)
    return "" if separates_words or min(sizes) == 0 or max(sizes) > _COLDEST_C else UNCLEAR_SIGN
