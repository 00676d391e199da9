"""The parts of a column's name: `E' (MPa) at 1 Hz` has a stem, a unit and a condition."""

import re
import unicodedata

from polytorch.io.tables.numbers import MINUS
from polytorch.io.tables.scales import split_scale
from polytorch.io.tables.units import find_unit

LONGEST_NAME = 100
_BEFORE_UNIT = re.compile(r"[\s_/,(\[{.-]+(?:in[\s_]+)?|(?<=[a-z'\"])(?=[A-Z])|(?=[°℃])")
CONDITION = re.compile(
    r"(?:(?:@|(?<![a-z])at|\b(?:f|t|ω|freq\w*|temp\w*)\s*[=:]?)[\s_]*|(?<![a-z\d.,^])(?<!\^-))"
    rf"(?P<quantity>(?:[-{MINUS}](?=[\d.,]+\s*°?[CF]))?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?"
    r"\s*(?:k?Hz|rad/s|°?[CKF]))(?![a-z])",
    re.I,
)


def find_condition(text: str) -> str:
    """The frequency or temperature that is all of `text`, as in `f = 1 Hz`. Otherwise empty."""
    match = CONDITION.fullmatch(text.strip("()[] ")) if len(text) <= LONGEST_NAME else None
    return match["quantity"] if match else ""


def has_unit(label: str, kind: str) -> bool:
    """Whether a column of any name states a unit of this kind."""
    name = split_scale(label[:LONGEST_NAME], "", shares=False)[0]
    return any(find_unit(written, kind) for _, written, _ in splits(name))


def without(name: str, part: re.Match[str]) -> str:
    """The name without this part of it, and without the brackets that this leaves empty."""
    rest = f"{name[: part.start()]} {name[part.end() :]}"
    return re.sub(r"[(\[][\s,]*[)\]]", "", rest).strip(" _")


def splits(name: str) -> list[tuple[str, str, bool]]:
    """Each way to read a name as (stem, unit, whether brackets or a slash mark the unit as one)."""
    found = [(squeeze(name), "", False)]
    for gap in _BEFORE_UNIT.finditer(name):
        stem, written = name[: gap.start()], name[gap.end() :].strip(" _,)]}")
        if re.search(r"[(\[][^)\]]*$", stem) and "," not in gap[0]:
            continue  # the unit in `(10^6 Pa)` is not Pa
        # A unit holds no further column: `Tg (K),density` and `Tg/K,density` are two names each.
        stray = r"[(\[]|[)\]] *[,;|\t]" if re.search(r"[(\[]", gap[0]) else r"[(\[,;|\t]"
        enclosed = bool(re.search(r"[/(\[]", gap[0])) and not re.search(stray, written)
        found.append((squeeze(stem), written, enclosed))
    if inner := re.fullmatch(r"(.+)[(\[]([^()\[\]]+)[)\]]([\s_.]*[^\W\d_]+\.?)", name):
        found.append((squeeze(inner[1] + inner[3]), inner[2], True))  # `Tg (K) exp`
    return found


def squeeze(name: str) -> str:
    """The name as patterns see it: in lower case, without spaces, punctuation or accents."""
    name = re.sub("[’‘´`]", "'", name)
    name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))  # accents
    name = unicodedata.normalize("NFC", name).lower().replace("′", "'")
    return re.sub(r"[\s_.:#|()\[\]{}-]", "", re.sub('["“”]', "''", name))


def is_called(name: str, column: str) -> bool:
    """Whether the user's `column` is this name, in any letter case, with or without its unit."""
    column = squeeze(column)
    return any(stem == column for stem, unit, enclosed in splits(name) if enclosed or not unit)
