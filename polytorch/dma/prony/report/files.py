"""The tables that `polytorch prony` leaves."""

import math

import pandas as pd

from polytorch.dma.prony.cards.writers import Cards
from polytorch.dma.prony.report.findings import laws
from polytorch.dma.prony.series import PronySeries
from polytorch.io.csv_output import to_csv


def table_files(series: PronySeries, cards: Cards | None) -> dict[str, str]:
    """The text of each table, by file name."""
    long_term = [math.inf, series.long_term_Pa, series.long_term_Pa / series.instantaneous_Pa]
    terms = pd.DataFrame([*series.terms.to_numpy(), long_term], columns=series.terms.columns)
    tables = {
        "terms.csv": terms.assign(reference_K=series.reference_K),
        "master_curve.csv": series.master_curve,
        "relaxation.csv": series.relaxation(),
        "creep.csv": series.creep(),
    }
    if series.verdict.is_tested:
        tables |= {"shifts.csv": series.shifts, "shift_laws.csv": laws(series, cards)}
    return {name: to_csv(table) for name, table in tables.items()}
