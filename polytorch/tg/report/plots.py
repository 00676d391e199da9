"""The figures of the Tg reports."""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.image import imread
from rdkit import Chem
from rdkit.Chem.Draw import rdMolDraw2D

from polytorch.report.figures import TWO_COLUMNS_IN, panels
from polytorch.report.page import SET_COLOURS
from polytorch.report.units import Axis

CAPTION_CHARACTERS = 120  # across the whole figure


def structures(drawings: Sequence[tuple[str, str]], columns: int = 3) -> Figure:
    """A grid of repeat units, each given as its SMILES and a caption."""
    lines, width = -(-len(drawings) // columns), CAPTION_CHARACTERS // columns
    figure = Figure(figsize=(TWO_COLUMNS_IN, (0.6 + 5 / columns) * lines), layout="constrained")
    for i, (unit, caption) in enumerate(drawings, start=1):
        canvas = rdMolDraw2D.MolDraw2DCairo(600, 340)
        canvas.drawOptions().minFontSize, canvas.drawOptions().fixedBondLength = 14, 45
        rdMolDraw2D.PrepareAndDrawMolecule(canvas, Chem.MolFromSmiles(unit))
        canvas.FinishDrawing()
        panel = figure.add_subplot(lines, columns, i)
        panel.imshow(imread(io.BytesIO(canvas.GetDrawingText())))
        title = "\n".join(_cut(line, width) for line in caption.split("\n"))
        panel.set_title(title, fontsize="small", parse_math=False)
        panel.set_axis_off()
    return figure


def intervals(results: pd.DataFrame, labels: Sequence[str], axis: Axis) -> Figure:
    """Each row's prediction with its interval, and its measured value if it has one."""
    figure, (panel,) = panels(height=1.2 + 0.24 * len(results), wide=True)
    places, inside = np.arange(len(results)), results["in_domain"].to_numpy()
    tg, low, high, measured = (
        axis(results[name].to_numpy()) for name in ("tg_K", "tg_low_K", "tg_high_K", "measured_K")
    )
    for chosen, colour, label in (
        (inside, SET_COLOURS["validation"], "in domain"),
        (~inside, SET_COLOURS["test"], "out of domain"),
    ):
        if chosen.any():
            panel.hlines(places[chosen], low[chosen], high[chosen], color=colour, alpha=0.4, lw=5)
            panel.plot(tg[chosen], places[chosen], "o", color=colour, label=label)
    if np.isfinite(measured).any():
        panel.plot(measured, places, "|", color="black", ms=13, label="measured")
    panel.set_yticks(places, [_cut(label, 40) for label in labels], parse_math=False)
    panel.set(xlabel=axis.label, ylim=(len(results) - 0.4, -0.6))
    figure.legend(frameon=False, ncols=3, loc="outside upper center")
    return figure


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
