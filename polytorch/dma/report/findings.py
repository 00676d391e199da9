"""A model's transitions as tables and sentences, in the units of the user's file."""

import numpy as np
import pandas as pd

from polytorch.dma.analysis.relaxations import MIN_TEMPERATURES
from polytorch.dma.model import DmaModel
from polytorch.dma.report.axes import axes_of
from polytorch.report.page import Section

TEMPERATURES = {
    "tan_delta_peak_K": "tan δ peak",
    "loss_peak_K": "loss peak",
    "storage_onset_K": "storage onset",
}
ENERGY = "activation energy"
MAX_FREQUENCIES = 15  # that the page lists


def answer(model: DmaModel, peaks: pd.DataFrame) -> Section:
    """Each relaxation at the measured frequency nearest to 1 Hz, with the definitions."""
    if peaks.empty:
        return Section("Transitions", sentences(model, peaks))
    table = _shown(model, rows := _headline(model, peaks))
    table[f"{ENERGY}, kJ/mol"] = _energies(rows)
    names = TEMPERATURES | {"activation_energy_kJ_mol": f"{ENERGY}, with its standard error,"}
    text = " ".join(f"The {v} is {peaks.attrs['definitions'][k]}." for k, v in names.items())
    return Section("Transitions", table=table, caption=f"{text} A blank: the data do not show it.")


def by_frequency(model: DmaModel, peaks: pd.DataFrame) -> Section:
    every = np.unique(peaks["frequency_Hz"])
    listed = every[:: -(-len(every) // MAX_FREQUENCIES)]
    text = ["In Python, model.transitions() gives every measured frequency."] * (
        len(listed) < len(every)
    )
    rows = peaks[peaks["frequency_Hz"].isin(listed)]
    return Section("Transitions by frequency", text, _shown(model, rows))


def sentences(model: DmaModel, peaks: pd.DataFrame) -> list[str]:
    if model.info["isotherms"] < MIN_TEMPERATURES:
        return [f"Transitions need {MIN_TEMPERATURES} or more temperatures."]
    if peaks.empty:
        return ["No tan δ peak stands clear of the noise within the measured temperatures."]
    shown, rows, found = axes_of(model.info), _headline(model, peaks), []
    temperature, frequency = shown["temperature_K"], shown["frequency_Hz"]
    for (_, row), energy in zip(rows.iterrows(), _energies(rows), strict=True):
        where = [f"{frequency(row['frequency_Hz']):.3g} {frequency.unit}"]
        where += [f"{name} = {row[name]:g}" for name in model.info["inputs"]]
        facts = [
            f"{label} {temperature(row[name]):.1f} {temperature.unit}"
            for name, label in TEMPERATURES.items()
            if pd.notna(row[name])
        ]
        facts += [f"{ENERGY} {energy} kJ/mol"] * bool(energy)
        found.append(f"Transition {row['transition']} at {', '.join(where)}: {', '.join(facts)}.")
    return found


def _headline(model: DmaModel, peaks: pd.DataFrame) -> pd.DataFrame:
    relaxations = [peaks[name] for name in (*model.info["inputs"], "transition")]
    distance = pd.Series(np.abs(np.log(peaks["frequency_Hz"])))
    return peaks.loc[distance.groupby(relaxations, sort=False).idxmin()]


def _shown(model: DmaModel, peaks: pd.DataFrame) -> pd.DataFrame:
    shown = axes_of(model.info)
    temperature, frequency = shown["temperature_K"], shown["frequency_Hz"]
    table = peaks[["transition", *model.info["inputs"]]].copy()
    table[f"frequency, {frequency.unit}"] = frequency(peaks["frequency_Hz"])
    for name, label in TEMPERATURES.items():
        values = temperature(peaks[name]).map("{:.1f}".format, na_action="ignore")
        table[f"{label}, {temperature.unit}"] = values
    return table


def _energies(peaks: pd.DataFrame) -> list[str]:
    pairs = peaks[["activation_energy_kJ_mol", "activation_energy_error_kJ_mol"]].to_numpy()
    return [f"{value:.0f} ± {np.ceil(error):.0f}" if value > 0 else "" for value, error in pairs]
