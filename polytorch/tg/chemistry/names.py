"""Polymers by name. A language model compiled names.csv; the measured table adds its own names."""

import csv
import re
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parent
# These names in the measured table stand for whole classes of polymer.
_is_class = re.compile(r"poly(amide|imide|ester|ether|ketone|urethane|phthalamide)").fullmatch
_SYNONYMS = {"o-": "2-", "m-": "3-", "p-": "4-", "ortho-": "2-", "meta-": "3-", "para-": "4-"}
_SYNONYMS |= {"n-": "", "t-": "tert-", "alpha-": "α-", "lauryl": "dodecyl", "stearyl": "octadecyl"}
_SYNONYM = re.compile(rf"(?<![^\W\d])(?:{'|'.join(_SYNONYMS)})(?=[ a-z])")
_NYLON_PAIR = re.compile(r"(?:nylon|polyamide|pa)\W*(\d+) ?([,./-]) ?(\d+)", re.I).fullmatch


def meanings(name: str) -> dict[str, str]:
    """The SMILES of each polymer that a name or an abbreviation can mean, with its usual name."""
    key = _key(name)
    found = _common().get(key) or _measured().get(key, {})
    if nylon := _NYLON_PAIR(name):
        # Nylon 1,1 is not nylon 11, and a slash also joins the two nylons of a copolymer.
        found = {unit: usual for unit, usual in found.items() if _NYLON_PAIR(usual)}
        parts = [[*_common().get(f"nylon{number}", {})] for number in nylon.group(1, 3)]
        if found and nylon[2] == "/" and all(parts) and parts[0] != parts[1]:
            found[f"{parts[0][0]} with {parts[1][0]}"] = "a copolymer"
    return found


def of_monomer(name: str) -> dict[str, str]:
    """`meanings` for the polymer of a named monomer, such as styrene or MMA."""
    return meanings(f"poly{name}")


@cache
def _common() -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for row in _rows(_FOLDER / "names.csv"):
        by_monomer = [f"poly{short}" for short in row["monomer_abbreviations"].split("|") if short]
        for name in filter(None, [row["name"], *row["other_names"].split("|"), *by_monomer]):
            found[_key(name)][row["smiles"]] = row["name"]
    return dict(found)


@cache
def _measured() -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for row in _rows(_FOLDER.parent / "measured.csv"):
        # A name such as cellulose acetate leaves the degree of substitution open.
        if "poly" in (key := _key(row["name"])) and not _is_class(key):
            found[key][row["smiles"]] = row["name"]
    return dict(found)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _key(name: str) -> str:
    """Without the letter case, punctuation and synonyms in which spellings of one name differ."""
    plain = re.sub(r"^poly", "poly ", name.casefold())
    plain = _SYNONYM.sub(lambda found: _SYNONYMS[found[0]], plain)
    plain = re.sub(r"[\s()\[\],./\-‐–®™]", "", plain)
    return unicodedata.normalize("NFKC", plain).removeprefix("atactic")
