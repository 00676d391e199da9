"""The files that `polytorch prony` leaves."""

import math

import pandas as pd

from polytorch.dma.prony.cards.writers import Cards
from polytorch.dma.prony.report import laws
from polytorch.dma.prony.series import PronySeries
from polytorch.io.csv_output import to_csv


def result_files(series: PronySeries, cards: Cards | None) -> dict[str, str]:
    """The text of each table and card, by file name."""
    long_term = [math.inf, series.long_term_Pa, series.long_term_Pa / series.instantaneous_Pa]
    terms = pd.DataFrame([*series.terms.to_numpy(), long_term], columns=series.terms.columns)
    tables = {
        "terms.csv": terms.assign(reference_K=series.reference_K),
        "shifts.csv": series.shifts,
        "shift_laws.csv": laws(series),
        "master_curve.csv": series.master_curve,
        "relaxation.csv": series.relaxation(),
    }
    files = {name: to_csv(table) for name, table in tables.items()}
    return files | {"abaqus.inp": cards.abaqus, "ansys.mac": cards.ansys} if cards else files
