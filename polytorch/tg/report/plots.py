"""The figures of a Tg run's report."""

import io

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.image import imread
from rdkit import Chem
from rdkit.Chem.Draw import rdMolDraw2D

from polytorch.report.page import SET_COLOURS, panels
from polytorch.tg.fit import TgFit
from polytorch.tg.model import TgModel

INSIDE, OUTSIDE = SET_COLOURS["validation"], SET_COLOURS["test"]
SHOWN_INPUTS = 21


def parity(fit: TgFit) -> Figure:
    rows = fit.predictions.assign(given_K=fit.rows.tg_K)
    crossed = "cv" in fit.metrics
    figure, axes = panels(1 + crossed, height=3.8)
    for name, part in rows.groupby("set", sort=False):
        colour = SET_COLOURS[str(name)]
        axes[0].plot(part["given_K"], part["predicted_tg_K"], "o", ms=4, color=colour, label=name)
    if crossed:
        for inside, part in fit.held_out.groupby("in_domain"):
            label = f"cross-validated, {'in' if inside else 'out of'} domain"
            style = {"marker": "o", "color": INSIDE} if inside else {"marker": "x", "color": "k"}
            axes[1].plot(part["given_K"], part["tg_K"], ls="", ms=4, label=label, **style)
    ends = np.array([rows["given_K"].min(), rows["given_K"].max()])
    for panel in axes:
        for factor, line in ((0.9, "--"), (1.0, "-"), (1.1, "--")):
            panel.plot(ends, factor * ends, line, color="grey", linewidth=0.8, zorder=0)
        panel.set(xlabel="Given Tg, K", ylabel="Predicted Tg, K")
        panel.legend(frameon=False, fontsize="small")
    return figure


def coverage(held_out: pd.DataFrame) -> Figure:
    """Each held-out error inside or outside its interval, narrowest first."""
    rows = held_out.assign(width=held_out["tg_high_K"] - held_out["tg_K"]).sort_values("width")
    rank, error = np.arange(1, len(rows) + 1), rows["tg_K"] - rows["given_K"]
    figure, (panel,) = panels()
    panel.fill_between(rank, -rows["width"], rows["width"], color="#dde4ec", label="90% interval")
    for chosen, colour, label in (
        (rows["in_domain"], INSIDE, "in domain"),
        (~rows["in_domain"], OUTSIDE, "out of domain"),
    ):
        panel.plot(rank[chosen], error[chosen], "o", ms=3, color=colour, label=label)
    panel.set(xlabel="Held-out rows, by the interval's width", ylabel="Predicted − given Tg, K")
    figure.legend(frameon=False, ncols=3, loc="outside upper center")
    return figure


def structures(smiles: list[str], captions: list[str]) -> Figure:
    columns = 3
    lines = -(-len(smiles) // columns)
    figure = Figure(figsize=(9.6, 2.2 * lines), layout="constrained")
    for i, (unit, caption) in enumerate(zip(smiles, captions, strict=True), start=1):
        canvas = rdMolDraw2D.MolDraw2DCairo(600, 340)
        canvas.drawOptions().minFontSize, canvas.drawOptions().fixedBondLength = 14, 45
        rdMolDraw2D.PrepareAndDrawMolecule(canvas, Chem.MolFromSmiles(unit))
        canvas.FinishDrawing()
        panel = figure.add_subplot(lines, columns, i)
        panel.imshow(imread(io.BytesIO(canvas.GetDrawingText())))
        panel.set_title(caption, fontsize="medium")
        panel.set_axis_off()
    return figure


def sensitivity(model: TgModel) -> Figure:
    shares = model.sensitivity().head(SHOWN_INPUTS)[::-1]
    members = pd.DataFrame(model.member_shares.numpy(), columns=model.info["inputs"])[shares.index]
    figure, (panel,) = panels(height=1.1 + 0.2 * len(shares))
    places = np.arange(len(shares))
    panel.barh(places, shares, color="#b9cde2", label="the model")
    if len(members) > 1:
        across = np.tile(places, len(members))
        panel.plot(members.to_numpy().ravel(), across, "|", color="#1d2733", label="each MLP")
        figure.legend(frameon=False, ncols=2, loc="outside upper center")
    panel.set_yticks(places, [f"{name:.40}" for name in shares.index], parse_math=False)
    panel.set(xlabel="PaD share, %", ylim=(-0.6, len(shares) - 0.4))
    return figure


def convergence(history: list[list[float]]) -> Figure:
    figure, (panel,) = panels(height=3)
    evaluations, *costs = np.reshape(history, (-1, 4)).T
    for name, cost in zip(("best", "median", "worst"), costs, strict=True):
        panel.plot(evaluations, cost, label=f"{name} run")
    panel.set(xlabel="Evaluations of each run", ylabel="Training MSE, scaled", yscale="log")
    panel.legend(frameon=False)
    return figure
