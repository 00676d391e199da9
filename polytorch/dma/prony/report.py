"""What the report and the terminal say about a series."""

from collections.abc import Sequence

import pandas as pd

from polytorch.dma.prony import plots
from polytorch.dma.prony.cards.writers import Cards
from polytorch.dma.prony.laws import VALID_DECADES
from polytorch.dma.prony.series import PronySeries
from polytorch.dma.prony.superposition import Range
from polytorch.dma.report.axes import axes_of
from polytorch.report.page import Report, Section


def report(series: PronySeries, cards: Cards | None, card_notes: Sequence[str]) -> Report:
    stress = axes_of(series.info)["storage_Pa"]
    terms = series.terms.assign(modulus_Pa=lambda table: stress(table["modulus_Pa"]))
    terms.columns = pd.Index(["τ, s", f"Modulus, {stress.unit}", "Share of the instantaneous"])
    sections = [
        Section(
            "Master curve",
            [f"The shifted rows and the series, at {_degrees(series, series.reference_K, 2)}."],
            figure=plots.master_curve(series),
        ),
        Section(
            "Superposition",
            [
                "Scatter is how far an isotherm lies from the others at the same reduced "
                "frequencies, beyond what noise explains, in the worse of storage and loss. "
                f"Superposition holds up to {series.verdict.threshold_percent:g}%."
            ],
            figure=plots.scatter(series),
        ),
        Section(
            "Cole-Cole and wicket plots",
            ["Shifting does not change these. Where superposition holds, the rows form one curve."],
            figure=plots.without_frequency(series),
        ),
        Section(
            "Shift factors",
            [
                "Errors are root mean squares over all isotherms. A law is valid over the longest "
                f"stretch in which it stays within {VALID_DECADES} decades of them."
            ],
            laws(series)
            .drop(columns=["reference_K", "valid_from_K", "valid_to_K"])
            .set_axis(
                ["Law", "C1", "C2, K", "Ea, kJ/mol", "Error, decades", "Result"], axis="columns"
            ),
            plots.shifts(series),
        ),
        Section("Residuals", figure=plots.residuals(series)),
        Section(
            "Prony series",
            [
                f"The modulus relaxes from {stress(series.instantaneous_Pa):.4g} to "
                f"{stress(series.long_term_Pa):.4g} {stress.unit}. Either limit is a measured one "
                "only if the master curve levels off at that end."
            ],
            terms,
            plots.relaxation(series),
        ),
        Section("Material cards", card_notes),
    ]
    return Report(
        "Master curve and Prony series", _summary(series, cards), _verdict(series), sections
    )


def laws(series: PronySeries) -> pd.DataFrame:
    """A row for each law. One that failed has no constants, so that nobody copies them."""
    rows = []
    for name, fit in series.laws.items():
        row: dict[str, object] = {"law": name, "reference_K": series.reference_K}
        if fit.failure:
            row["result"] = f"failed, since {fit.failure}"
        elif fit.valid_K:
            row["result"] = f"valid {_ranges(series, [fit.valid_K])}"
            row["valid_from_K"], row["valid_to_K"] = fit.valid_K
        else:
            row["result"] = "valid nowhere"
        if not fit.failure and name == "WLF":
            row |= {"C1": fit.law.c1, "C2_K": fit.law.c2_K}
        elif not fit.failure:
            row["activation_energy_kJ_mol"] = fit.law.activation_energy_kJ_mol
        rows.append(row | {"error_decades": fit.error_decades})
    constants = ["C1", "C2_K", "activation_energy_kJ_mol"]
    quality = ["error_decades", "valid_from_K", "valid_to_K", "result"]
    return pd.DataFrame(rows, columns=["law", "reference_K", *constants, *quality])


def _summary(series: PronySeries, cards: Cards | None) -> pd.DataFrame:
    rows = [("series", "free", len(series.spectrum), *series.error_percent)]
    if cards:
        material = cards.material
        law = material.law.name if material.law else "none"
        rows.append(("cards", law, len(material.spectrum), *material.error_percent))
    columns = ["model", "shifts", "terms", "storage error, %", "loss error, %"]
    return pd.DataFrame(rows, columns=columns).round(2)


def _verdict(series: PronySeries) -> list[str]:
    verdict = series.verdict
    sentences = [f"The reference temperature is {_degrees(series, series.reference_K, 2)}."]
    if verdict.holds_K:
        sentences.append(f"Superposition holds {_ranges(series, verdict.holds_K)}.")
    if verdict.fails_K:
        sentences.append(
            f"Superposition fails {_ranges(series, verdict.fails_K)}, where the isotherms scatter "
            f"by more than {verdict.threshold_percent:g}%."
        )
    if verdict.gaps_K:
        sentences.append(
            f"The isotherms do not overlap {_ranges(series, verdict.gaps_K)}. Superposition is "
            "untested there, and the shift is only the series' estimate."
        )
    return sentences


def _degrees(series: PronySeries, kelvin: float, decimals: int = 1) -> str:
    axis = axes_of(series.info)["temperature_K"]
    return f"{round(axis(kelvin), decimals) + 0.0:g} {axis.unit}"


def _ranges(series: PronySeries, ranges: Sequence[Range]) -> str:
    texts = ([_degrees(series, end) for end in ends] for ends in ranges)
    return ", ".join(f"at {low}" if low == high else f"from {low} to {high}" for low, high in texts)
