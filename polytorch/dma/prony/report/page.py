"""The sections of the report."""

from collections.abc import Iterator, Sequence

import pandas as pd

from polytorch.dma.prony.cards.writers import Cards
from polytorch.dma.prony.measurements.observations import Quantity
from polytorch.dma.prony.report import plots
from polytorch.dma.prony.report.axes import Axes
from polytorch.dma.prony.report.findings import findings, laws, summary
from polytorch.dma.prony.series import PronySeries
from polytorch.dma.prony.superposition.laws import VALID_DECADES
from polytorch.report.page import Report, Section

LAW_HEADINGS = {
    "law": "Law",
    "C1": "C1",
    "C2_K": "C2, K",
    "activation_energy_kJ_mol": "Ea, kJ/mol",
    "error_decades": "Error, decades",
    "result": "Result",
}


def report(series: PronySeries, cards: Cards | None, card_notes: Sequence[str]) -> Report:
    """The page about a series. `card_notes` describe the cards, or say why there are none."""
    shown, observed = Axes(series), series.observations
    at = "" if series.reference_K is None else f", at {shown.degrees(series.reference_K, 2)}"
    sections = [
        Section(
            "Master curve",
            [f"The {'shifted ' * series.verdict.is_tested}rows and the series{at}."],
            figure=plots.master_curve(shown, series.model, observed),
        ),
        *(_without_frequency(shown, series) if Quantity.LOSS in observed.quantities else ()),
        *(_superposition(shown, series, cards) if series.verdict.is_tested else ()),
        Section("Residuals", figure=plots.residuals(shown, series)),
        _terms(shown, series),
        *(_cards(shown, cards, card_notes) if cards else [Section("Material cards", card_notes)]),
    ]
    title = "Master curve and Prony series"
    return Report(title, summary(series, cards), findings(series), sections)


def _without_frequency(shown: Axes, series: PronySeries) -> Iterator[Section]:
    yield Section(
        "tan δ and van Gurp-Palmen plots",
        [
            "No vertical shift changes the left plot, and no horizontal one the right. Where "
            "superposition holds, the rows form one curve in both."
        ],
        figure=plots.damping(shown, series),
    )
    yield Section("Cole-Cole and wicket plots", figure=plots.cole_cole_and_wicket(shown, series))


def _superposition(shown: Axes, series: PronySeries, cards: Cards | None) -> Iterator[Section]:
    yield Section(
        "Superposition",
        [
            "Scatter is how far an isotherm lies from the others on the master curve, beyond what "
            "noise explains, in the worst of the measured quantities. Superposition holds up to "
            f"{series.verdict.threshold_percent:g}%."
        ],
        figure=plots.scatter(shown, series),
    )
    vertical = "is fitted" if series.model.vertical.is_fitted else "is 1, as the data need none"
    yield Section(
        "Shift factors",
        [
            "Errors are root mean squares over the isotherms. A law is valid over the longest "
            f"stretch in which it stays within {VALID_DECADES} decades of them.",
            f"The vertical shift bT {vertical}. Beside it stands what theory expects of a rubber "
            "or a melt, density times temperature, with a typical thermal expansion.",
        ],
        laws(series, cards)[list(LAW_HEADINGS)].rename(columns=LAW_HEADINGS),
        plots.shifts(shown, series, cards.material.law if cards else None),
    )


def _terms(shown: Axes, series: PronySeries) -> Section:
    stress = shown.modulus
    terms = series.terms.assign(modulus_Pa=lambda table: stress(table["modulus_Pa"]))
    terms.columns = pd.Index(["τ, s", f"Modulus, {stress.unit}", "Share of the instantaneous"])
    text = (
        f"The modulus relaxes from {stress(series.instantaneous_Pa):.4g} to "
        f"{stress.text(series.long_term_Pa, '.4g')}. Either limit is a measured one only if the "
        "master curve levels off at that end."
    )
    return Section("Prony series", [text], terms, plots.relaxation_and_creep(shown, series))


def _cards(shown: Axes, cards: Cards, notes: Sequence[str]) -> Iterator[Section]:
    material, constants = cards.material, cards.constants
    stress, temperature, time = cards.options.symbols
    yield Section(
        "Material cards",
        notes,
        figure=plots.master_curve(shown, material.model, material.observed),
        caption="The cards' own curve, and the rows as the cards shift them.",
    )
    text = [
        f"Instantaneous Young's modulus {constants.young:.6g} {stress}, Poisson's ratio "
        f"{constants.poisson:.6g}, shear modulus {constants.shear:.6g} {stress} and bulk modulus "
        f"{constants.bulk:.6g} {stress}. Long-term shear modulus "
        f"{constants.long_term_shear:.6g} {stress}."
    ]
    if constants.wlf:
        reference, c1, c2 = constants.wlf
        text.append(f"Shift law at {reference:g} {temperature}: C1 = {c1:.6g}, C2 = {c2:.6g}.")
    terms = {
        f"τ, {time}": constants.times,
        f"Shear modulus, {stress}": constants.shear_moduli,
        "Share of the instantaneous": constants.shares,
    }
    yield Section("Constants of the cards", text, pd.DataFrame(terms))
