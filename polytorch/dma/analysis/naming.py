"""Which relaxation is the glass transition, which are secondary, and which peak is a melt.

The limits come from the usual behaviour of polymers, and were checked on simulated ramps.
"""

from collections.abc import Sequence
from itertools import compress

from polytorch.dma.analysis.peaks import GLASSY_PA, Peak

COLDER = ("beta", "gamma", "delta", "epsilon")

GLASSY_SHARE = 0.2  # of its coldest modulus: down to here, even a foam counts as glassy
MAJOR_FALL = 2.2  # more than a secondary relaxation takes off the modulus in one steep step
HOT_PROMINENCE = 1.2  # the tan δ of a rubber that starts to flow undulates by less

# In -d ln(storage) / d ln T. The sharpest glass transitions reach 250.
MAX_GLASS_STEEPNESS, SHARP_STEEPNESS, SHARP_K = 400.0, 150.0, 15.0
COLLAPSE, LIQUID_PA = 10.0, 1e6  # a melt loses at least this factor, and may end below this
# No polymer with a glass transition this cold is still this stiff when it starts to melt.
RUBBER_K, MATRIX_PA = 250.0, 1e9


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
    is_strong = [peak.is_strong and not _is_dispersed_rubber(peak, peaks) for peak in peaks]
    solid = next(
        (i for i, peak in enumerate(peaks) if _is_melt(peak, [*compress(peaks[:i], is_strong)])),
        len(peaks),
    )
    is_glassy = [peak.before_Pa >= min(GLASSY_PA, GLASSY_SHARE * coldest_Pa) for peak in peaks]
    strong = [i for i in range(solid) if is_glassy[i] and is_strong[i]]
    names: list[str | None] = [None] * len(peaks)
    if strong:  # the first major fall ends the glass, however large a later one is
        secondaries = main = max(strong, key=lambda i: min(peaks[i].fall, MAJOR_FALL))
        hotter = [i for i in range(main + 1, solid) if peaks[i].prominence >= HOT_PROMINENCE]
        for primes, i in enumerate([main, *hotter]):
            names[i] = "alpha" + "'" * primes
    else:
        secondaries = next((i for i in range(solid) if not is_glassy[i]), solid)
    for rank, i in enumerate(reversed(range(secondaries))):
        names[i] = COLDER[rank] if rank < len(COLDER) else f"relaxation {rank + 2}"
    return names


def _is_dispersed_rubber(peak: Peak, peaks: Sequence[Peak]) -> bool:
    """The transition of a toughener, as in ABS, after which the matrix is still a glass."""
    kelvin = peak.tan_delta_peak_K.value
    return kelvin < RUBBER_K and any(
        other.tan_delta_peak_K.value > RUBBER_K
        and other.before_Pa >= MATRIX_PA
        and other.fall >= COLLAPSE
        and not _is_melt(other, [])
        for other in peaks
    )


def _is_melt(peak: Peak, earlier: Sequence[Peak]) -> bool:
    """A collapse of the modulus that is too sharp for a glass transition, or comes after one.

    `earlier` are the strong relaxations on its cold side.
    """
    if peak.fall < COLLAPSE:
        return False
    is_sharp = peak.breadth_K < SHARP_K and peak.steepness > SHARP_STEEPNESS
    if peak.steepness > MAX_GLASS_STEEPNESS or (is_sharp and peak.before_Pa < GLASSY_PA):
        return True
    return any(
        peak.breadth_K < other.breadth_K or peak.after_Pa < LIQUID_PA
        for other in earlier
        if other.fall >= MAJOR_FALL or peak.before_Pa < GLASSY_PA
    )
