"""The figures of a regression run's report."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from polytorch.regression.evaluation import Evaluation
from polytorch.regression.target import Target
from polytorch.report.figures import panels
from polytorch.report.page import SET_COLOURS

INSIDE, OUTSIDE = SET_COLOURS["validation"], SET_COLOURS["test"]
SHOWN_INPUTS = 21
SHOWN_ROWS = 3000  # of a longer table, evenly spaced rows are drawn


def parity(evaluation: Evaluation[Any]) -> Figure:
    rows, target, crossed = evaluation.estimates, evaluation.target, "cv" in evaluation.metrics
    figure, axes = panels(1 + crossed, height=3.8)
    for name in [name for name in SET_COLOURS if name in evaluation.metrics]:
        part = _thinned(rows[rows["set"] == name])
        axes[0].plot(part["given"], part["value"], "o", ms=4, color=SET_COLOURS[name], label=name)
    if crossed:
        for inside, part in _thinned(evaluation.held_out).groupby("in_domain"):
            label = f"cross-validated, {'in' if inside else 'out of'} domain"
            style = {"marker": "o", "color": INSIDE} if inside else {"marker": "x", "color": "k"}
            axes[1].plot(part["given"], part["value"], ls="", ms=4, label=label, **style)
    ends = np.array([rows["given"].min(), rows["given"].max()])
    for panel in axes:
        for factor in (0.9, 1.0, 1.1) if target.positive else (1.0,):
            line = "-" if factor == 1 else "--"
            panel.plot(ends, factor * ends, line, color="grey", linewidth=0.8, zorder=0)
        if target.by_ratio:
            panel.set(xscale="log", yscale="log")
        else:
            panel.ticklabel_format(scilimits=(-3, 4))
        panel.set_xlabel(target.label("Given {}"), parse_math=False)
        panel.set_ylabel(target.label("Predicted {}"), parse_math=False)
        panel.legend(frameon=False, fontsize="small")
    return figure


def coverage(held_out: pd.DataFrame, target: Target) -> Figure:
    """Each held-out error inside or outside its interval, narrowest first."""
    if target.by_ratio:
        held_out = held_out.assign(**{k: np.log(held_out[k]) for k in ("high", "value", "given")})
    rows = _thinned(
        held_out.assign(width=held_out["high"] - held_out["value"]).sort_values("width")
    )
    rank, error = np.arange(1, len(rows) + 1), rows["value"] - rows["given"]
    figure, (panel,) = panels()
    panel.fill_between(rank, -rows["width"], rows["width"], color="#dde4ec", label="90% interval")
    for chosen, colour, label in (
        (rows["in_domain"], INSIDE, "in domain"),
        (~rows["in_domain"], OUTSIDE, "out of domain"),
    ):
        panel.plot(rank[chosen], error[chosen], "o", ms=3, color=colour, label=label)
    panel.set_xlabel("Held-out rows, by the interval's width")
    label = "ln(predicted / given)" if target.by_ratio else target.label("Predicted − given {}")
    panel.set_ylabel(label, parse_math=False)
    figure.legend(frameon=False, ncols=3, loc="outside upper center")
    return figure


def sensitivity(shares: pd.Series, members: pd.DataFrame) -> Figure:
    """The model's PaD shares, largest on top, and those of each of its MLPs."""
    shares = shares[::-1]
    figure, (panel,) = panels(height=1.1 + 0.2 * len(shares))
    places = np.arange(len(shares))
    panel.barh(places, shares, color="#b9cde2", label="the model")
    if len(members) > 1:
        each, across = members[shares.index].to_numpy().ravel(), np.tile(places, len(members))
        panel.plot(each, across, "|", color="#1d2733", label="each MLP")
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


def _thinned(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[:: len(rows) // SHOWN_ROWS + 1]
