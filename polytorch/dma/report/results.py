"""The tables of an analysis in the user's units: as numbers for a CSV, and as text for the eye."""

import math
import re
from collections.abc import Iterable, Mapping

import pandas as pd

from polytorch.dma.analysis.transitions import error_column
from polytorch.report.units import Axis

HEADINGS = {
    "tan_delta_peak_K": "tan δ peak",
    "loss_peak_K": "loss peak",
    "storage_onset_K": "storage onset, log",
    "storage_onset_linear_K": "storage onset, linear",
    "storage_inflection_K": "inflection",
    "tan_delta_height": "tan δ height",
    "tan_delta_width_K": "tan δ width",
    "glassy_Pa": "glassy modulus",
    "rubbery_Pa": "rubbery modulus",
    "crosslink_density_mol_m3": "crosslink density",
    "activation_energy_kJ_mol": "activation energy",
    "heating_rate_K_min": "heating rate",
}
OF_THE_PEAK, OF_THE_SAMPLE = list(HEADINGS)[:7], list(HEADINGS)[7:]  # each fits a page's width
FIXED_UNITS = {"_mol_m3": "mol/m³", "_kJ_mol": "kJ/mol", "_K_min": "K/min"}
KINDS = {"_K": "temperature", "_Hz": "frequency", "_Pa": "modulus"}
MILLION = 1e6
NO_BREAK = "\N{NO-BREAK SPACE}"

Units = Mapping[str, str]


def axis_of(column: str, units: Units) -> Axis:
    """How a column is shown, by the unit that ends its name."""
    name = HEADINGS.get(column, column.rpartition("_")[0])
    for suffix, kind in KINDS.items():
        if column.endswith(suffix):
            axis = Axis.of(name, kind, units)
            is_difference = "_error" in column or "_width" in column
            return axis._replace(offset=0.0) if is_difference else axis
    return Axis(name, next((unit for end, unit in FIXED_UNITS.items() if column.endswith(end)), ""))


def column_name(column: str, units: Units) -> str:
    """With the user's unit in place of ours: `loss_peak_C` for `loss_peak_K`."""
    if not column.endswith(tuple(KINDS)):
        return column
    unit = axis_of(column, units).unit.replace("²", "2").removeprefix("°")
    return f"{column.rpartition('_')[0]}_{re.sub('[^A-Za-z0-9]', '_', unit)}"


def converted(table: pd.DataFrame, units: Units) -> pd.DataFrame:
    """A table of results or of transitions, to six digits."""
    numeric = {n: axis_of(n, units)(table[n]) for n in table.select_dtypes("number").columns}
    return _rounded(table.assign(**numeric)).rename(columns=lambda name: column_name(name, units))


def converted_groups(groups: pd.DataFrame, units: Units) -> pd.DataFrame:
    """The table of groups, whose rows each have the unit of their `quantity`."""
    axes = [axis_of(name, units) for name in groups["quantity"]]
    table = groups.assign(quantity=[column_name(name, units) for name in groups["quantity"]])
    table["mean"] = [axis(mean) for axis, mean in zip(axes, groups["mean"], strict=True)]
    for name in ("spread", "error", "difference", "difference_error"):
        table[name] = groups[name] / [axis.scale for axis in axes]
    return converted(table, units)


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    floats = table.select_dtypes("float")
    return table.assign(
        **{n: floats[n].map(lambda value: float(f"{value:.6g}")) for n in floats.columns}
    )


def readable(table: pd.DataFrame, units: Units, names: Iterable[str] = HEADINGS) -> pd.DataFrame:
    """Results or transitions as text such as `105.4 ± 0.2`, without the columns that are empty."""
    shown = table.filter(["sample", "heat", "transition"]).astype(str)
    shown = shown.replace({"heat": r" (\d)"}, rf"{NO_BREAK}\1", regex=True)
    frequency = axis_of("frequency_Hz", units)
    shown[frequency.label] = [f"{f:.3g}" if f > 0 else "" for f in frequency(table["frequency_Hz"])]
    for name in (name for name in names if name in table):
        axis = axis_of(name, units)
        errors = table.get(error_column(name), table[name] * math.nan)
        pairs = zip(axis(table[name]), axis.difference(errors), strict=True)
        cells = [with_error(value, error) for value, error in pairs]
        if (at := name.replace("_Pa", "_at_K")) != name:
            degrees = axis_of(at, units)
            cells = [
                cell and f"{cell} at{NO_BREAK}{degrees.text(kelvin, '.0f').replace(' ', NO_BREAK)}"
                for cell, kelvin in zip(cells, table[at], strict=True)
            ]
        shown[axis.label] = cells
    return shown.loc[:, (shown != "").any()]


def readable_groups(groups: pd.DataFrame, units: Units) -> pd.DataFrame:
    """For each group a row of means ± spreads, and one of differences ± their standard errors."""
    rows = []
    keys = ["group", "heat", "frequency_Hz"]
    for (group, heat, _), part in groups.groupby(keys, sort=False, dropna=False):
        means = {"group": group, "heat": heat, "samples": str(part["samples"].max())}
        differences = {"group": f"{group}{NO_BREAK}−{NO_BREAK}control", "heat": heat}
        for row in part.to_dict("records"):
            axis = axis_of(row["quantity"], units)
            means[axis.label] = with_error(axis(row["mean"]), axis.difference(row["spread"]))
            value, error = (axis.difference(row[n]) for n in ("difference", "difference_error"))
            differences[axis.label] = with_error(value, error, sign="+")
        rows += [means, differences] if part["difference"].notna().any() else [means]
    shown = pd.DataFrame(rows).fillna("")
    return shown.loc[:, (shown != "").any()]


def with_error(value: float, error: float, sign: str = "") -> str:
    """To the first digit of the error, but to no more than four digits."""
    if pd.isna(value):
        return ""
    if abs(value) >= MILLION:  # as a modulus in Pa is
        power = 3 * math.floor(math.log10(abs(value)) / 3)
        text = with_error(value / 10**power, error / 10**power, sign)
        return f"({text})e{power}" if error > 0 else f"{text}e{power}"
    most = 3 - math.floor(math.log10(abs(value) or 1))
    if not error > 0:
        return f"{round(value, most - (abs(value) < 100)):{sign}g}"
    digits = min(-math.floor(math.log10(error)), most if abs(value) < 10 else min(most, 1))
    error, decimals = max(round(error, digits), 10.0**-digits), max(digits, 0)
    return f"{round(value, digits):{sign}.{decimals}f}{NO_BREAK}±{NO_BREAK}{error:.{decimals}f}"
