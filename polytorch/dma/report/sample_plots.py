"""The figures of an analysis: samples against temperature, with what was read off them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from polytorch.dma.analysis.onsets import Onset
from polytorch.dma.analysis.sample import Sample
from polytorch.dma.report.axes import axes_of
from polytorch.report.figures import fix_margins, panels
from polytorch.report.units import Axis

STORAGE, LOSS, TAN_DELTA, INK = "#1f5fa8", "#2a9d8f", "#d9541e", "#1d2733"
COLOURS = [*colormaps["tab10"](range(10)), "#00306b", "#111111"]
DASHES = ["-", "--", ":", "-."]
MAX_ON_ONE_PANEL = 3
MAX_NAMED = 12  # with more samples in groups, the legend names the groups
LINES_PER_INCH, LABEL_LENGTH = 4.3, 36  # of a legend
DOTS = {"marker": ".", "linestyle": "none", "alpha": 0.55, "markeredgewidth": 0}
MARK = {"linestyle": "none", "markersize": 5, "markerfacecolor": "white", "zorder": 4}
TANGENT = {"linewidth": 0.7, "zorder": 3}

Shown = Mapping[str, Axis]


def classic(sample: Sample, units: Mapping[str, str]) -> Figure:
    """One sample: moduli and tan δ on the left, and its storage on a linear scale on the right."""
    shown = axes_of({"mode": sample.mode, "units": units})
    figure, (moduli, linear) = panels(2, height=3.9)
    fix_margins(figure, wspace=0.42)
    damping = _second_axis(moduli)
    entries = [
        _curve(moduli, sample, "storage_Pa", shown, STORAGE),
        _curve(moduli, sample, "loss_Pa", shown, LOSS),
        _curve(damping, sample, "tan_delta", shown, TAN_DELTA),
    ]
    _curve(linear, sample, "storage_Pa", shown, STORAGE)
    x, y = shown["temperature_K"], shown["storage_Pa"]
    moduli.set(yscale="log", xlabel=x.label, ylabel=f"{y.name} and {shown['loss_Pa'].label}")
    linear.set(xlabel=x.label, ylabel=y.label)
    _mark(moduli, damping, sample, shown, INK, details=True)
    if sample.alpha:
        _tangents(linear, sample, sample.alpha.linear_onset, shown, INK, linear=True)
    linear.set_ylim(bottom=0)
    _limit_damping(damping, [sample])
    keys = _keys(["onset", "inflection", "peak", "plateau"] if sample.alpha else [])
    names = [shown[name].name for name in ("storage_Pa", "loss_Pa", "tan_delta")]
    labels = names + [str(key.get_label()) for key in keys]
    figure.legend(entries + keys, labels, loc="upper center", ncols=7, frameon=False)
    return figure


def overlay(samples: Sequence[Sample], groups: Sequence[str], units: Mapping[str, str]) -> Figure:
    """Storage and tan δ of several samples. A group has a colour, and each member a dash.

    A few samples share one panel, with tan δ on its second axis. More get two panels.
    """
    modes = {sample.mode for sample in samples}
    shown = axes_of({"mode": modes.pop() if len(modes) == 1 else "", "units": units})
    is_few = len(samples) <= MAX_ON_ONE_PANEL
    figure, axes = panels(height=4.2 if is_few else 6.4, wide=True, rows=1 if is_few else 2)
    moduli, damping = axes[0], _second_axis(axes[0]) if is_few else axes[1]
    entries, names = [], list(dict.fromkeys(groups))
    for i, (sample, group) in enumerate(zip(samples, groups, strict=True)):
        lap, colour = divmod(names.index(group), len(COLOURS))
        dash = DASHES[(lap + groups[:i].count(group)) % len(DASHES)]
        style: dict[str, Any] = {"colour": COLOURS[colour], "dash": dash, "dots": is_few}
        entries.append(_curve(moduli, sample, "storage_Pa", shown, **style))
        _curve(damping, sample, "tan_delta", shown, **style)
        _mark(moduli, damping, sample, shown, COLOURS[colour], tangents=is_few)
    axes[-1].set_xlabel(shown["temperature_K"].label)
    moduli.set(yscale="log", ylabel=shown["storage_Pa"].label)
    damping.set_ylabel("tan δ")
    _limit_damping(damping, samples)
    labels = [sample.label for sample in samples]
    if len(samples) > MAX_NAMED and len(names) < len(samples):
        entries, labels = [entries[groups.index(name)] for name in names], names
    _legend(figure, entries + _keys(["onset", "peak"]), [*labels, "onset", "tan δ peak"])
    return figure


def arrhenius(transitions: pd.DataFrame, units: Mapping[str, str]) -> Figure:
    """The tan δ peaks of each sample and relaxation in rows that have an activation energy."""
    frequency = Axis.of("Frequency", "frequency", units)
    figure, (panel,) = panels(wide=True)
    entries: list[Line2D] = []
    labels, keys = [], list(transitions.filter(["sample", "heat", "transition"]))
    for key, part in transitions.groupby(keys, sort=False):
        hertz, inverse = frequency(part["frequency_Hz"]), 1000 / part["tan_delta_peak_K"]
        line = np.polyval(np.polyfit(np.log(hertz), inverse, 1), np.log(hertz))
        label, colour = ", ".join(filter(None, map(str, key))), COLOURS[len(entries) % len(COLOURS)]
        entries += panel.plot(inverse, hertz, "o", markersize=4, color=colour, label=label)
        panel.plot(line, hertz, color=colour, linewidth=1, label=f"{label}, line")
        labels.append(f"{label}: {part['activation_energy_kJ_mol'].iloc[0]:.0f} kJ/mol")
    panel.set(xlabel="1000 / T, 1/K", ylabel=frequency.label, yscale="log")
    _legend(figure, entries, labels)
    return figure


def _curve(
    panel: Any,
    sample: Sample,
    name: str,
    shown: Shown,
    colour: Any,
    dash: str = "-",
    dots: bool = True,
) -> Line2D:
    assert sample.curves
    x, y, rows = shown["temperature_K"], shown[name], sample.rows
    label = f"{sample.label}: {y.name}".removeprefix(": ")
    if dots:
        measured = rows["loss_Pa"] / rows["storage_Pa"] if name == "tan_delta" else rows[name]
        own = {"color": colour, "label": f"{label}, measured", "ms": 8 if len(rows) < 80 else 4.5}
        panel.plot(x(rows["temperature_K"].to_numpy()), y(measured.to_numpy()), **own, **DOTS)
    smooth = np.exp(getattr(sample.curves, name.removesuffix("_Pa")).mean)
    style = {"color": colour, "linestyle": dash, "linewidth": 1.2, "label": label}
    return panel.plot(x(sample.curves.temperature), y(smooth), **style)[0]


def _mark(
    moduli: Any,
    damping: Any,
    sample: Sample,
    shown: Shown,
    colour: Any,
    tangents: bool = True,
    details: bool = False,
) -> None:
    """Draw the tan δ peak and the onset, and with `details` all else that was read."""
    curves, alpha = sample.curves, sample.alpha
    assert curves

    def point(panel: Any, kelvin: float, name: str, marker: str, what: str) -> None:
        logs = getattr(curves, name.removesuffix("_Pa")).mean
        value = shown[name](np.exp(np.interp(kelvin, curves.temperature, logs)))
        label = f"{sample.label}: {what}".removeprefix(": ")
        panel.plot(shown["temperature_K"](kelvin), value, marker, c=colour, label=label, **MARK)

    for name, peaks, _ in sample.relaxations:
        peak = peaks.get(sample.rows["frequency_Hz"].median())
        if peak and (details or peak is alpha):
            point(damping, peak.tan_delta_peak_K.value, "tan_delta", "v", f"{name} tan δ peak")
    if alpha:
        _tangents(moduli, sample, alpha.onset, shown, colour, lines=tangents)
    if alpha and details:
        point(moduli, alpha.loss_peak_K.value, "loss_Pa", "v", "loss peak")
        point(moduli, alpha.storage_inflection_K.value, "storage_Pa", "D", "inflection")
        point(moduli, sample.glassy.temperature_K, "storage_Pa", "s", "glassy modulus")
        point(moduli, sample.rubbery.temperature_K, "storage_Pa", "s", "rubbery modulus")


def _tangents(
    panel: Any,
    sample: Sample,
    onset: Onset | None,
    shown: Shown,
    colour: Any,
    linear: bool = False,
    lines: bool = True,
) -> None:
    if not onset:
        return
    x, meeting = shown["temperature_K"], onset.temperature_K.value
    run = onset.steep.temperature_K - meeting

    def plot(kelvin: list[float], tangent: Any, what: str, **style: Any) -> None:
        heights = tangent(np.array(kelvin))
        moduli = shown["storage_Pa"](heights if linear else np.exp(heights))
        label = f"{sample.label}: {what}".removeprefix(": ")
        panel.plot(x(np.array(kelvin)), moduli, color=colour, label=label, **style)

    if lines:
        plot([onset.plateau_K, meeting + 0.7 * run], onset.flat, "flat tangent", **TANGENT)
        plot([meeting - 0.2 * run, meeting + 1.7 * run], onset.steep, "steep tangent", **TANGENT)
    plot([meeting], onset.steep, "onset", marker="o", **MARK)


def _second_axis(panel: Any) -> Any:
    twin = panel.twinx()
    twin.spines[["top", "left"]].set_visible(False)
    twin.set_ylabel("tan δ")
    return twin


def _limit_damping(panel: Any, samples: Sequence[Sample]) -> None:
    """The tan δ of a melt would flatten the peaks."""
    heights = [sample.alpha.tan_delta_height.value for sample in samples if sample.alpha]
    panel.set_ylim(0, min(panel.get_ylim()[1], 2 * max(heights, default=np.inf)))


def _keys(names: Sequence[str]) -> list[Line2D]:
    markers = {"onset": "o", "inflection": "D", "peak": "v", "plateau": "s"}
    style: dict[str, Any] = MARK | {"color": INK}
    return [Line2D([], [], marker=markers[name], label=name, **style) for name in names]


def _legend(figure: Figure, entries: list[Line2D], labels: list[str]) -> None:
    """At the right, with users' names shortened in the middle and never read as formulas."""
    half = LABEL_LENGTH // 2
    labels = [f"{v[:half]}…{v[-half:]}" if len(v) > LABEL_LENGTH else v for v in labels]
    labels = [" " * label.startswith("_") + label for label in labels]
    rows = int(LINES_PER_INCH * figure.get_figheight())
    legend = figure.legend(
        entries, labels, loc="outside right upper", frameon=False, ncols=-(-len(labels) // rows)
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
