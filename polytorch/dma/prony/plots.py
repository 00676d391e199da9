"""The report's figures, in the units of the user's file."""

from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from polytorch.dma.prony.refine import reduced
from polytorch.dma.prony.rows import FINAL_ROWS, Floats, Rows
from polytorch.dma.prony.series import PronySeries
from polytorch.dma.report.axes import axes_of
from polytorch.report.page import panels

MODULI = ("storage_Pa", "loss_Pa")
COLD_TO_HOT = LinearSegmentedColormap.from_list("", ["#2c4bb0", "#2aa8a0", "#e8b020", "#cc2f27"])
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
LINE = {"color": "#1d2733", "linewidth": 1}


def master_curve(series: PronySeries) -> Figure:
    rows, shown = series.rows.sample(FINAL_ROWS), axes_of(series.info)
    decades, line = reduced(rows, series.shift), _line(series)
    figure, axes = _pair()
    for k, (panel, name) in enumerate(zip(axes, MODULI, strict=True)):
        x, y = shown["frequency_Hz"], shown[name]
        _dots(panel, series, rows, x(10**decades), y(rows.moduli_Pa[:, k]), legend=k == 1)
        panel.loglog(x(10**line), y(series.spectrum(line)[:, k]), **LINE)
        panel.set(xlabel=f"Reduced frequency, {x.unit}", ylabel=y.label)
        _decades(panel.xaxis, panel.yaxis)
    return figure


def relaxation(series: PronySeries) -> Figure:
    stress, curve, terms = axes_of(series.info)["storage_Pa"], series.relaxation(), series.terms
    figure, (panel,) = panels()
    panel.loglog(curve["time_s"], stress(curve["relaxation_Pa"]), label="relaxation", **LINE)
    panel.loglog(terms["tau_s"], stress(terms["modulus_Pa"]), "o", markersize=4, label="terms")
    panel.set(xlabel="Time, s", ylabel=f"{series.info['mode'] or 'Modulus'}, {stress.unit}")
    _decades(panel.xaxis, panel.yaxis)
    panel.legend(frameon=False)
    return figure


def shifts(series: PronySeries) -> Figure:
    x, table = axes_of(series.info)["temperature_K"], series.shifts
    line = np.linspace(table["temperature_K"].min(), table["temperature_K"].max(), 300)
    figure, (panel,) = panels()
    panel.plot(x(line), series.shift(line), **LINE)
    panel.plot(x(table["temperature_K"]), table["log10_aT"], ".", label="no law", **LINE)
    for (name, fit), colour in zip(series.laws.items(), ("C0", "C1"), strict=True):
        if not fit.failure:
            panel.plot(x(line), fit.law(line), "--", color=colour, linewidth=1.2, label=name)
    panel.set(xlabel=x.label, ylabel="log₁₀ aT")
    panel.legend(frameon=False)
    return figure


def scatter(series: PronySeries) -> Figure:
    x, verdict = axes_of(series.info)["temperature_K"], series.verdict
    colours = np.where(verdict.scatter_percent > verdict.threshold_percent, "#d9541e", "#1f77b4")
    figure, (panel,) = panels(height=2.8)
    panel.scatter(x(verdict.isotherms_K), verdict.scatter_percent, s=18, c=colours)
    panel.axhline(verdict.threshold_percent, color="grey", linestyle="--", linewidth=1)
    panel.set(xlabel=x.label, ylabel="Scatter, %")
    return figure


def without_frequency(series: PronySeries) -> Figure:
    """Cole-Cole and wicket plots."""
    rows, shown = series.rows.sample(FINAL_ROWS), axes_of(series.info)
    x, y = (shown[name] for name in MODULI)
    (storage, loss), line = rows.moduli_Pa.T, series.spectrum(_line(series)).T
    figure, (cole, wicket) = _pair()
    _dots(cole, series, rows, x(storage), y(loss))
    cole.plot(x(line[0]), y(line[1]), **LINE)
    cole.set(xlabel=x.label, ylabel=y.label, title="Cole-Cole")
    _dots(wicket, series, rows, x(storage), loss / storage, legend=True)
    wicket.loglog(x(line[0]), line[1] / line[0], **LINE)
    wicket.set(xlabel=x.label, ylabel="tan δ", title="Wicket")
    _decades(wicket.xaxis, wicket.yaxis)
    return figure


def residuals(series: PronySeries) -> Figure:
    rows, shown = series.rows.sample(FINAL_ROWS), axes_of(series.info)
    decades, x = reduced(rows, series.shift), shown["frequency_Hz"]
    percent = 100 * (series.spectrum(decades) / rows.moduli_Pa - 1)
    figure, axes = _pair()
    for k, (panel, name) in enumerate(zip(axes, MODULI, strict=True)):
        panel.axhline(0, **LINE)
        _dots(panel, series, rows, x(10**decades), percent[:, k], legend=k == 1)
        if np.abs(percent[:, k]).max() > 100:  # a wild row would flatten all the others
            panel.set_yscale("symlog", linthresh=10)
        panel.set(xlabel=f"Reduced frequency, {x.unit}", xscale="log")
        panel.set(ylabel=f"Error in {shown[name].name}, %")
        _decades(panel.xaxis)
    return figure


def _pair() -> tuple[Figure, list[Any]]:
    figure, axes = panels(2, height=3.8)
    figure.set_figwidth(10.4)
    return figure, axes


def _decades(*axes: Any) -> None:
    """Plain labels on long logarithmic axes, whose usual ticks take longer to draw than the fit."""
    for axis in axes:
        if np.ptp(np.log10(axis.get_view_interval())) > 2:
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter(
                lambda value, _: "10" + str(round(np.log10(value))).translate(SUPERSCRIPTS)
            )


def _line(series: PronySeries) -> Floats:
    decades = reduced(series.rows, series.shift)
    return np.linspace(decades.min(), decades.max(), 600)


def _dots(
    panel: Any, series: PronySeries, rows: Rows, x: Floats, y: Floats, legend: bool = False
) -> None:
    temperature = axes_of(series.info)["temperature_K"]
    dots = panel.scatter(x, y, s=9, c=temperature(rows.temperature_K), cmap=COLD_TO_HOT, lw=0)
    if legend:
        panel.figure.colorbar(dots, label=temperature.label)
