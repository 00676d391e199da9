"""What the report and the terminal say about a series, in sentences and small tables."""

import math

import pandas as pd

from polytorch.dma.prony.cards.writers import Cards
from polytorch.dma.prony.maxwell.model import Model
from polytorch.dma.prony.measurements.observations import Observations
from polytorch.dma.prony.report.axes import Axes
from polytorch.dma.prony.series import PronySeries
from polytorch.dma.prony.superposition.laws import Law


def summary(series: PronySeries, cards: Cards | None) -> pd.DataFrame:
    shifts = "free" if series.verdict.is_tested else "none"
    rows = [_summary_row("series", shifts, series.model, series.observations)]
    if cards:
        material = cards.material
        law = material.law.name if material.law else "none"
        rows.append(_summary_row("cards", law, material.model, material.observed))
    return pd.DataFrame(rows).round(2)


def findings(series: PronySeries) -> list[str]:
    shown = Axes(series)
    sentences = [*series.info["left_out"], *_superposition(series, shown)]
    for slowest, fastest, factor in series.contradictions:
        low, high = (f"{shown.frequency(10**end):.1g}" for end in (slowest, fastest))
        sentences.append(
            f"The loss modulus contradicts the storage modulus: from {low} to {high} "
            f"{shown.frequency.unit} it is about {factor:.2g} times what the rise in storage "
            "allows (the Kramers-Kronig relations). No linear material has both, and the series "
            "follows the storage modulus."
        )
    if math.isfinite(series.viscosity_Pa_s):
        kind = {"E": "an extensional", "G": "a shear"}.get(shown.mode, "a")
        sentences.append(
            f"The material flows: its long-term modulus is 0, and it has {kind} viscosity of "
            f"{series.viscosity_Pa_s:.3g} Pa s."
        )
    return sentences


def laws(series: PronySeries, cards: Cards | None) -> pd.DataFrame:
    """A row for each law, and for the cards'. One that failed has no constants to be copied."""
    shown, rows = Axes(series), []
    for name, fit in series.laws.items():
        row: dict[str, object] = {"law": name, "error_decades": fit.error_decades}
        if fit.failure:
            row["result"] = f"failed, since {fit.failure}"
        elif fit.valid_K:
            row["result"] = f"valid {shown.ranges([fit.valid_K])}"
            row["valid_from_K"], row["valid_to_K"] = fit.valid_K
        else:
            row["result"] = "valid nowhere"
        rows.append(row if fit.failure else row | _constants(fit.law))
    if cards and (law := cards.material.law):
        result = "refitted together with the terms"
        row = {"law": f"{law.name} on the cards", "C1": law.c1, "C2_K": law.c2_K, "result": result}
        rows.append(row | _constants(law))
    constants = ["C1", "C2_K", "activation_energy_kJ_mol"]
    quality = ["error_decades", "valid_from_K", "valid_to_K", "result"]
    table = pd.DataFrame(rows, columns=["law", "reference_K", *constants, *quality])
    return table.assign(reference_K=series.reference_K)


def _summary_row(name: str, shifts: str, model: Model, observed: Observations) -> dict[str, object]:
    errors = zip(observed.quantities, model.error_percent(observed), strict=True)
    row = {"model": name, "shifts": shifts, "terms": len(model.spectrum)}
    return row | {f"{quantity.name.lower()} error, %": error for quantity, error in errors}


def _constants(law: Law) -> dict[str, object]:
    if law.name == "WLF":
        return {"C1": law.c1, "C2_K": law.c2_K}
    return {"activation_energy_kJ_mol": law.activation_energy_kJ_mol}


def _superposition(series: PronySeries, shown: Axes) -> list[str]:
    verdict = series.verdict
    if series.reference_K is None:
        return [
            "The data are one curve, so the series has no shift law. It holds at that curve's "
            "temperature, which --reference can name."
        ]
    reference = shown.degrees(series.reference_K, 2)
    if not verdict.is_tested:
        return [f"The data are one curve, so the series has no shift law. It holds at {reference}."]
    sentences = [f"The reference temperature is {reference}."]
    if verdict.holds_K:
        sentences.append(f"Superposition holds {shown.ranges(verdict.holds_K)}.")
    if verdict.fails_K:
        sentences.append(
            f"Superposition fails {shown.ranges(verdict.fails_K)}, where the isotherms scatter "
            f"by more than {verdict.threshold_percent:g}%."
        )
    if verdict.gaps_K:
        sentences.append(
            f"The isotherms do not overlap {shown.ranges(verdict.gaps_K)}. Superposition is "
            "untested there, and the shift is only the series' estimate."
        )
    if series.model.vertical.is_fitted:
        (cold, cold_theory), (warm, warm_theory) = series.shifts[["bT", "rho_T_ratio"]].to_numpy()[
            [0, -1]
        ]
        sentences.append(
            f"The moduli are also shifted vertically, by bT from {cold:.2f} at the coldest "
            f"isotherm to {warm:.2f} at the warmest. Rubber elasticity (ρT) would give "
            f"{cold_theory:.2f} to {warm_theory:.2f}."
        )
    return sentences
