"""What a card says about itself: what it covers, how close it is, and what it leaves out."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from polytorch import __version__
from polytorch.dma.prony.cards.constants import Bulk
from polytorch.dma.prony.cards.material import Material
from polytorch.dma.prony.cards.options import SECONDS, CardOptions
from polytorch.dma.prony.cards.tolerance import counted_errors, limits
from polytorch.dma.prony.maxwell.limits import levels_off
from polytorch.dma.prony.measurements.observations import Floats, seconds_of
from polytorch.dma.prony.superposition.master_curve import MasterCurve


def origin(info: Mapping[str, Any]) -> str:
    sources = info["sources"]
    named = f" from {sources[0][:100]}" + " and others" * (len(sources) > 1) if sources else ""
    return f"Written by polytorch {__version__}{named}"


def notes(curve: MasterCurve, material: Material, bulk: Bulk, options: CardOptions) -> list[str]:
    return [
        f"Units: {', '.join(options.symbols)}. The model must use the same.",
        *_elasticity(material, bulk, options),
        *_coverage(curve, material, options),
        *_accuracy(curve, material),
    ]


def errors(material: Material, percent: Floats) -> str:
    pairs = zip(percent, material.observed.quantities, strict=True)
    return ", ".join(f"{error:.1f}% in {quantity.name.lower()}" for error, quantity in pairs)


def _elasticity(material: Material, bulk: Bulk, options: CardOptions) -> Iterator[str]:
    spectrum, stress = material.model.spectrum, options.system.stress
    kept = f"a constant bulk modulus of {bulk.modulus_Pa / stress.scale:.4g} {stress.symbol}"
    if options.constant_poisson:
        kept = f"a constant Poisson's ratio of {options.poisson:g}, so bulk relaxes as shear does"
    elif options.poisson is not None and not bulk.is_assumed:
        kept += f", from an instantaneous Poisson's ratio of {options.poisson:g}"
    yield f"{len(spectrum)} terms fitted to {options.mode}, with {kept}."
    if bulk.is_assumed:
        yield (
            "That bulk modulus is assumed, as typical of a solid polymer. Short of the glass, a "
            f"Poisson's ratio of {options.poisson:g} would make it far too low."
        )
        yield "Give the real one with --bulk-modulus, or add --constant-poisson for a foam."

    if material.reaches_glass:
        yield "The instantaneous modulus was reached: the data level off in the glass."
        return
    is_level = levels_off(material.observed, material.model)
    cause = "level off, but far below a glass's modulus" if is_level else "are still rising"
    yield (
        f"The instantaneous modulus was not reached: the fastest data {cause}. At shorter times "
        "the card is too soft."
    )
    if options.poisson is not None and not (options.constant_poisson or bulk.is_assumed):
        yield "The glass is stiffer, so its bulk modulus may be higher; --bulk-modulus sets it."


def _coverage(curve: MasterCurve, material: Material, options: CardOptions) -> Iterator[str]:
    law, observed, time = material.law, material.observed, options.system.time
    at = "their temperature"
    if not math.isnan(material.reference_K):
        at = options.degrees(material.reference_K)
    low, high = map(options.degrees, observed.temperature_range_K)
    if law:
        form = " in WLF form" * (law.name != "WLF")
        pole = options.degrees(law.reference_K - law.c2_K)
        yield f"{law.name} shift law{form}, for {low} to {high}. Its pole is at {pole}."
        yield "Give the model a temperature, or the solver takes its own default."
    elif math.isnan(material.reference_K):
        yield "No shift law: valid only at the temperature of the data, which they do not state."
    else:
        shifted = f", to which the data from {low} to {high} were shifted" * curve.verdict.is_tested
        yield f"No shift law: valid at {at} only{shifted}."
    if observed.size < curve.observed.size:
        yield "The other isotherms lie beyond a gap that the data do not bridge, and are left out."
    reduced = material.model.reduced(observed)
    ends = np.array([reduced.min(), reduced.max()])
    (slowest, fastest), (longest, shortest) = 10**ends, seconds_of(ends) / SECONDS[time]
    yield (
        f"At {at} the data cover times from {shortest:.2g} to {longest:.2g} {time}, and "
        f"frequencies from {slowest:.2g} to {fastest:.2g} Hz."
    )
    if not curve.model.spectrum.long_term_Pa:
        yield "The material flows. Its long-term modulus is a token one, as solvers refuse zero."


def _accuracy(curve: MasterCurve, material: Material) -> Iterator[str]:
    observed, is_shifted = material.observed, curve.verdict.is_tested
    where = "on the master curve" if is_shifted and not material.law else "at the measured rows"
    yield f"Mean error {where}: {errors(material, material.error_percent)}."
    if np.any(material.error_percent > 100 * limits(observed)):
        counted = errors(material, 100 * counted_errors(observed, material.model))
        yield f"Outliers or doubtful values put that over the limit. Discounted, it is {counted}."
    pairs = zip(material.model.ratios(observed), observed.quantities, strict=True)
    worst = (f"{r.min():.2f} to {r.max():.2f} times in {each.name.lower()}" for r, each in pairs)
    yield f"Worst error, as card over measured: {', '.join(worst)}."
    if material.error_with_vertical_percent is not None:
        factors = curve.model.factor(observed.temperature_K)
        yield (
            f"The card has no vertical shift, which runs from {factors.min():.2f} to "
            f"{factors.max():.2f} in the data. With it, the mean error would be "
            f"{errors(material, material.error_with_vertical_percent)}."
        )
    elif material.law:
        yield "The data call for no vertical shift, so leaving it out costs nothing."
    if curve.verdict.fails_K:
        yield "Superposition does not hold at all of the measured temperatures."
