"""The page of `polytorch predict --report`: structures, intervals and known neighbours."""

from collections.abc import Sequence

import pandas as pd

from polytorch.errors import InputError
from polytorch.report.page import Report, Section, render
from polytorch.report.units import Axis
from polytorch.tg.chemistry.notations import is_plain_smiles
from polytorch.tg.known import Polymer
from polytorch.tg.model import TgModel
from polytorch.tg.repeat_unit import parse
from polytorch.tg.report import plots
from polytorch.tg.report.units import in_unit
from polytorch.tg.training_rows import polymer_names

LISTED_ROWS, DRAWN_ROWS, LABEL_CHARACTERS = 500, 30, 60


def page(model: TgModel, table: pd.DataFrame, results: pd.DataFrame, axis: Axis) -> str:
    """One self-contained page of HTML.

    Args:
        model: The model that answered.
        table: The polymers that it was asked about.
        results: What `model.predict` gave for them.
        axis: The unit of temperatures.
    """
    given = table.head(LISTED_ROWS).reset_index(drop=True)
    found = results.head(LISTED_ROWS).reset_index(drop=True)
    shown = in_unit(found, axis)
    labels = _labels(given)
    drawn = found.head(DRAWN_ROWS).dropna(subset="tg_K")
    neighbours = _neighbours(model, given.head(DRAWN_ROWS))

    overview = Section(
        "Predictions",
        ["Each bar is a 90% interval. A polymer out of domain is unlike those the model learned."],
        _listing(given, found, labels, axis),
        plots.intervals(drawn, [labels[row] for row in drawn.index], axis) if len(drawn) else None,
    )
    sections = []
    for row in found.index[:DRAWN_ROWS]:
        text = [_answer(found.iloc[row], axis), shown["note"][row]]
        drawings = _units(given.iloc[row]) + [
            (polymer.smiles, f"Known, {axis.text(polymer.shown_K, 'z.0f')}\n{polymer.name}")
            for polymer in neighbours[row]
        ]
        figure = plots.structures(drawings, columns=4) if drawings else None
        sections.append(Section(f"Row {labels[row]}", list(filter(None, text)), figure=figure))

    notices = [f"The model was trained on {', '.join(model.info['sources']) or 'a table'}."]
    if len(table) > DRAWN_ROWS:
        notices.append(
            f"Of {len(table)} rows, the first {len(given)} are listed and {DRAWN_ROWS} drawn."
        )
    report = Report("Glass transition temperatures", pd.DataFrame(), notices, sections, overview)
    described = table.copy(deep=False)
    described.attrs = {"sources": ["the command line"], **table.attrs}
    return render(report, described, f"recipe: {model.info['recipe']}")


def _labels(given: pd.DataFrame) -> list[str]:
    """Each row's number, with its name from a column of names or from `smiles`."""
    typed = given.get("smiles", pd.Series("", given.index)).fillna("").astype(str)
    names = [
        name or ("" if is_plain_smiles(text) else text[:LABEL_CHARACTERS])
        for name, text in zip(polymer_names(given), typed, strict=True)
    ]
    return [f"{row}. {name}".removesuffix(". ") for row, name in enumerate(names, 1)]


def _listing(
    given: pd.DataFrame, found: pd.DataFrame, labels: list[str], axis: Axis
) -> pd.DataFrame:
    headings = {"tg_K": "Tg", "tg_low_K": "low", "tg_high_K": "high", "measured_K": "measured"}
    degrees = {
        f"{words}, {axis.unit}": axis(found[name]).round() + 0 for name, words in headings.items()
    }
    inside = found["in_domain"].map({True: "yes", False: "no"})
    rows = pd.DataFrame({"row": labels, **degrees, "in domain": inside})
    polymer = r"^(smiles|(smiles|fraction)_\d+|basis|architecture|mn_g_mol|meso_fraction)$"
    return rows.join(given.filter(regex=polymer))


def _answer(result: pd.Series, axis: Axis) -> str:
    tg, low, high, measured = (
        None if pd.isna(result[name]) else axis.text(result[name], "z.0f")
        for name in ("tg_K", "tg_low_K", "tg_high_K", "measured_K")
    )
    if tg is None:
        return "No value."
    text = f"Predicted {tg}" + (f", with a 90% interval from {low} to {high}." if low else ".")
    return text + (f" Measured: {measured}." if measured else "")


def _units(row: pd.Series) -> list[tuple[str, str]]:
    """The repeat units that were used for one row, with their captions."""
    units = []
    for column, text in row.filter(regex=r"^smiles(_\d+)?$").dropna().items():
        number = str(column).removeprefix("smiles").removeprefix("_")
        try:
            units.append((parse(text).smiles, f"Unit {number}" if number else "This polymer"))
        except InputError:
            continue  # the row's note says why
    return units


def _neighbours(model: TgModel, table: pd.DataFrame) -> Sequence[list[Polymer]]:
    if "smiles" not in table:  # copolymers have none
        return [[] for _ in range(len(table))]
    return model.estimate(model.inputs(table))["neighbours"].tolist()
