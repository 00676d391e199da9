"""The frame of report.html: one self-contained page, in which all text is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from polytorch import __version__

SET_COLOURS = {"training": "#8a97a6", "validation": "#1f77b4", "test": "#d9541e"}


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    table: pd.DataFrame | None = None
    figure: Figure | None = None
    caption: str = ""

    @cached_property
    def png(self) -> bytes:
        """The figure, drawn once."""
        buffer = io.BytesIO()
        if self.figure:
            self.figure.savefig(buffer, format="png", dpi=150, metadata={"Software": None})
        return buffer.getvalue()


@dataclass(frozen=True)
class Report:
    """The summary and the notices also go to the terminal.

    A page may open with an `answer`, which the terminal gives in words, as `findings`.
    """

    title: str
    summary: pd.DataFrame
    notices: Sequence[str]
    sections: Sequence[Section]
    answer: Section | None = None
    findings: Sequence[str] = ()


def panels(columns: int = 1, height: float = 3.4) -> tuple[Figure, list[Any]]:
    """A row of axes in the report's style, made without pyplot and its global state."""
    figure = Figure(figsize=(3.6 * columns if columns > 1 else 6.4, height), layout="constrained")
    axes = list(figure.subplots(1, columns, squeeze=False)[0])
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
    return figure, axes


def score_rows(
    metrics: dict[str, Any], sets: Sequence[str], columns: dict[str, str]
) -> pd.DataFrame:
    """A row for each set that was scored, and for cross-validation, under readable headings."""
    rows = {name: metrics[name] for name in sets if name in metrics}
    if cv := metrics.get("cv"):
        total = sum(fold["rows"] for fold in cv["folds"])
        rows[f"{len(cv['folds'])} folds, mean"] = cv["mean"] | {"rows": total}
        rows[f"{len(cv['folds'])} folds, standard deviation"] = cv["std"] | {"rows": total}
    table = pd.DataFrame.from_dict(rows, orient="index")[["rows", *columns]]
    return table.rename(columns=columns).reset_index(names="set")


def render(report: Report, table: pd.DataFrame, config: str) -> str:
    """The page, ending with how `table` was read and with the run's settings."""
    environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
    environment.filters.update(base64=lambda data: base64.b64encode(data).decode(), cell=_cell)
    return environment.get_template("page.html").render(
        report=report, data=table.attrs, rows=len(table), config=config, version=__version__
    )


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
