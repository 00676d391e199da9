"""Columns that say what a DMA row belongs to: its sample and its time."""

import numpy as np
import pandas as pd

from polytorch.io.tables.headings import Heading, Name, Vocabulary

_VOCABULARY = Vocabulary(
    (
        Name(
            "sample",
            "text",
            "(?:sample|specimen|proben?|echantillon|muestra)(?:name|id|label|code|no|nr|number)?"
            "|(?:試料|样品|樣品)名?称?",
        ),
        Name("sample", "text", "material|formulation|compound|polymer", fallback=True),
        Name("time", "time", "(?:elapsed|run|total)?time|t|zeit|temps|tiempo|時間|时间"),
        Name("time", "time", "(?:step|interval|segment)time", fallback=True),
    )
)


def with_context(table: pd.DataFrame) -> pd.DataFrame:
    """`with_sample`, and with the table's time also as `time_s`."""
    table = with_sample(table)
    timed = [h for h in _headings(table) if h.unit and table[h.label].dtype.kind in "if"]
    if (time := _best(timed, "time_s")) and time.unit:
        table = table.assign(time_s=time.unit.to_si(table[time.label]))
    return table


def with_sample(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a column of samples' names as `sample`."""
    if samples := _best([h for h in _headings(table) if h.role == "sample"], "sample"):
        names = table[samples.label]
        is_counter = names.dtype.kind == "i" and len(names) > 2 and names.is_unique
        if not is_counter:
            table = table.assign(**{samples.label: names.map(_as_text)})
            table = table.rename(columns={samples.label: "sample"})
    return table


def _headings(table: pd.DataFrame) -> tuple[Heading, ...]:
    return _VOCABULARY.read(list(table.columns), [""] * len(table.columns))


def _best(headings: list[Heading], ours: str) -> Heading | None:
    return min(headings, key=lambda h: (h.label != ours, h.rank), default=None)


def _as_text(name: object) -> str:
    if isinstance(name, float):
        return "" if np.isnan(name) else f"{name:.12g}"
    return str(name)
