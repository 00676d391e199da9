"""Which columns of a file hold repeat units, in their cells or in their names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from rdkit import Chem, rdBase

from polytorch.errors import InputError
from polytorch.io.tables.columns import Columns
from polytorch.io.tables.headings import CHOSEN
from polytorch.io.tables.locating import is_repeat_unit
from polytorch.io.tables.numbers import is_missing, is_number
from polytorch.io.tables.options import column_option
from polytorch.io.tables.sheet import Sheet, Unclear
from polytorch.tg.copolymers.reading import labels
from polytorch.tg.repeat_unit import RepeatUnit, parse

SAMPLE = 20  # so many rows show what a column holds


def with_named_shares(sheet: Sheet) -> Sheet:
    """A header that names its columns by repeat units alone would pass for a row of polymers."""
    for index, row in enumerate(sheet.rows[:SAMPLE]):
        if units := [i for i, cell in enumerate(row) if is_repeat_unit(cell)]:
            below = [
                cells[i] for cells in sheet.rows[index + 1 :][:SAMPLE] for i in units if cells[i:]
            ]
            if units[1:] and any(map(is_number, below)) and not any("*" in c for c in below):
                named = tuple(f"share of {c}" if i in units else c for i, c in enumerate(row))
                return replace(sheet, rows=[*sheet.rows[:index], named, *sheet.rows[index + 1 :]])
            break
    return sheet


def chosen(columns: Columns, role: str) -> dict[int, int]:
    """The columns that the user chose as `ROLE_1`, `ROLE_2`, ..., by that number."""
    return {
        int(heading.role.removeprefix(f"{role}_")): index
        for index, heading in enumerate(columns.block.headings)
        if heading.rank == CHOSEN and re.fullmatch(rf"{role}_\d+", heading.role)
    }


def is_chosen(columns: Columns, role: str) -> bool:
    return any(columns.block.headings[index].rank == CHOSEN for index in columns.find(role))


def structure_columns(columns: Columns) -> dict[int, int]:
    """The column of each unit, by the unit's number. A homopolymer's is number 1."""
    block, by_number = columns.block, chosen(columns, "smiles")
    if is_chosen(columns, "name") and not (by_number or columns.find("smiles")):
        return {}
    named = columns.find("smiles")
    plain = [columns.choose(named)] if named else []
    if is_chosen(columns, "smiles") and not by_number:
        return {1: plain[0]}

    for index, heading in enumerate(block.headings):
        if index in named or heading.rank == CHOSEN or heading.label.startswith("unused "):
            continue
        found, cells = labels.structure(heading.label), _sample(block.cells[index])
        is_written_out = _mostly([bool(is_repeat_unit(cell)) for cell in cells])
        if found and found.tag and (found.certain or is_written_out or any(map(unit_of, cells))):
            if found.certain or not _is_taken(int(found.tag), by_number, columns):
                by_number[int(found.tag)] = index
        elif (is_written_out and heading.label) or (found and found.certain and not plain):
            plain.append(index)

    if 1 in by_number:  # a column for the whole copolymer may stand beside those of its units
        return dict(sorted(by_number.items()))
    first, *others = plain or [None]
    if first is None or not (named or by_number or others or _says_smiles(columns, first)):
        _refuse_unnamed_structures(columns)
        return by_number
    others = [index for index in others if _differ(block.cells[first], block.cells[index])]
    if others and not any(_is_composition(h.label) for h in block.headings):
        first_name, other_name = (block.headings[i].label for i in (first, others[0]))
        raise Unclear(
            f"{block.place}: {first_name!r} and {other_name!r} hold different structures. For "
            f"copolymers, add their fractions. To use one alone, name it with "
            f"{column_option('smiles')}.",
            {"columns": {"smiles": block.typed_name(first)}},
        )
    free = (number for number in range(1, len(block.headings) + 1) if number not in by_number)
    return dict(sorted((by_number | dict(zip(free, [first, *others], strict=False))).items()))


def unit_of(text: str) -> RepeatUnit | None:
    try:
        return parse(text)
    except InputError:
        return None


def _is_taken(number: int, by_number: dict[int, int], columns: Columns) -> bool:
    """`monomer_1` gives way to `SMILES_1`."""
    return number in by_number and _says_smiles(columns, by_number[number])


def _says_smiles(columns: Columns, index: int) -> bool:
    return "smiles" in columns.block.headings[index].label.lower()


def _is_composition(label: str) -> bool:
    found = labels.share(label)
    return bool(found and (found.basis or not found.names_monomer))


def _refuse_unnamed_structures(columns: Columns) -> None:
    """A table with structures is not one of descriptors, whatever other numbers it has."""
    block = columns.block
    for index, (heading, cells) in enumerate(zip(block.headings, block.cells, strict=True)):
        found, sample = labels.structure(heading.label), _sample(cells)
        is_comonomer = found and found.tag and _mostly([not is_number(cell) for cell in sample])
        if any(map(is_repeat_unit, cells)) or is_comonomer or _mostly(map(_is_molecule, sample)):
            raise block.lacks(
                "SMILES column",
                f"Column {heading.label or index + 1!r} seems to hold the structures. Name it "
                f"with {column_option('smiles')}, or with --column name=NAME if it is only a label",
                {"columns": {"smiles": block.typed_name(index)}},
            )


def _is_molecule(text: str) -> bool:
    """Whether this is a SMILES that no abbreviation or batch label could be taken for."""
    with rdBase.BlockLogs():
        return bool(
            re.search(r"[=(#]|\d.*\d", text) and " " not in text and Chem.MolFromSmiles(text)
        )


def _differ(first: Sequence[str], second: Sequence[str]) -> bool:
    pairs = zip(map(unit_of, first[:SAMPLE]), map(unit_of, second[:SAMPLE]), strict=True)
    return any(a and b and a.links != b.links for a, b in pairs)


def _sample(cells: Sequence[str]) -> list[str]:
    return list(islice((cell for cell in cells if not is_missing(cell)), SAMPLE))


def _mostly(verdicts: Iterable[bool]) -> bool:
    verdicts = list(verdicts)
    return 2 * sum(verdicts) > len(verdicts)
