"""Which relaxation is the glass transition, which are secondary, and which peak is a melt."""

from collections.abc import Sequence

from polytorch.dma.analysis.peaks import Peak

COLDER = ("beta", "gamma", "delta", "epsilon")

GLASSY_PA = 5e8  # a modulus below this is no glass,
GLASSY_SHARE = 0.2  # unless it is this share of the specimen's coldest, as in a foam
MAJOR_FALL = 2.5  # more than any secondary relaxation takes off the modulus
# The steepest glass transitions reach -d ln(storage) / d ln T = 200. Crystals melt faster.
MAX_GLASS_STEEPNESS = 300.0
SHARP_STEEPNESS, SHARP_K = 200.0, 12.0  # so steep a fall is a melt if its peak is this narrow
LIQUID_PA, LIQUID_FALL = 1e6, 20.0  # a melt ends below this modulus, after this fall
HOT_PROMINENCE = 1.2  # the tan δ of a rubber that starts to flow undulates by less


def names_of(peaks: Sequence[Peak], coldest_Pa: float) -> list[str | None]:
    """Name relaxations, which are given coldest first.

    Args:
        peaks: Of one curve.
        coldest_Pa: Its storage modulus at the lowest temperature.

    Returns:
        `alpha` for the glass transition, `beta`, `gamma` and so on going down from it, and
        `alpha'` and so on going up. A melt, and whatever follows it, has None. If the curve shows
        no glass transition, nothing is alpha.
    """
    solid = next((i for i in range(len(peaks)) if _is_melt(peaks[i], peaks[:i])), len(peaks))
    is_glassy = [peak.before_Pa >= min(GLASSY_PA, GLASSY_SHARE * coldest_Pa) for peak in peaks]
    strong = [i for i in range(solid) if is_glassy[i] and peaks[i].is_strong]
    names: list[str | None] = [None] * len(peaks)
    if strong:
        first_hotter = main = max(strong, key=lambda i: peaks[i].fall)
        hotter = [i for i in range(main + 1, solid) if peaks[i].prominence >= HOT_PROMINENCE]
        for primes, i in enumerate([main, *hotter]):
            names[i] = "alpha" + "'" * primes
    else:
        first_hotter = next((i for i in range(solid) if not is_glassy[i]), solid)
    for rank, i in enumerate(reversed(range(first_hotter))):
        names[i] = COLDER[rank] if rank < len(COLDER) else f"relaxation {rank + 2}"
    return names


def _is_melt(peak: Peak, earlier: Sequence[Peak]) -> bool:
    """A collapse of the modulus that is too sharp for a glass transition, or comes after one."""
    if peak.steepness > MAX_GLASS_STEEPNESS:
        return True
    falls = [other.fall for other in earlier if other.is_strong]
    if not peak.is_strong or not falls:
        return peak.is_strong and peak.breadth_K < SHARP_K and peak.steepness > SHARP_STEEPNESS
    is_liquid_after = peak.after_Pa < LIQUID_PA and peak.fall > LIQUID_FALL
    return (peak.breadth_K < SHARP_K and peak.fall > 2 * MAJOR_FALL) or (
        is_liquid_after and max(falls) > MAJOR_FALL
    )
