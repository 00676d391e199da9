"""What the training polymers say about one prediction, beyond what the networks do."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from polytorch.tg.descriptors.batches import Row
from polytorch.tg.known import KnownPolymers, Polymer

DISPUTED_K = 40.0
FAR_PAST_SERIES = 0.2  # the mass fraction of CH₂ past a series' last member that leaves the domain
WORTH_A_NOTE_K = 5.0


class Evidence(NamedTuple):
    half_width_K: float
    familiar: bool
    measured_K: float
    notes: list[str]


def weigh(
    row: Row,
    ordinary_K: float,
    half_width_K: float,
    known: KnownPolymers,
    elements: Collection[str],
    rare_elements: Collection[str],
    outside_half_width_K: float,
) -> Evidence:
    """Revise one row's interval and domain flag by its chemistry.

    Args:
        row: The polymer.
        ordinary_K: Its predicted Tg, without the effect of stereochemistry.
        half_width_K: That of the interval which its distance from the training polymers gives.
        known: The training polymers.
        elements: The elements that they contain.
        rare_elements: Those that few of them contain.
        outside_half_width_K: The half-width at the edge of the domain.
    """
    if polymer := known.same(row):
        gap_K = np.ptp(polymer.by_source_K)
        notes = [f"Its measurements disagree by {gap_K:.0f} K."] if gap_K >= DISPUTED_K else []
        half_width_K = polymer.half_width_K(ordinary_K, half_width_K)
        return Evidence(half_width_K, True, polymer.measured_K(row.effect.shift_K), notes)

    familiar, notes = True, []
    if row.unit and (unseen := sorted(row.unit.elements.difference(elements))):
        # The descriptors barely see which element an atom is, so the distance understates this.
        familiar, half_width_K = False, max(half_width_K, outside_half_width_K)
        notes.append(f"No training polymer contains {', '.join(unseen)}.")
    elif row.unit and (rare := sorted(row.unit.elements.intersection(rare_elements))):
        familiar = False
        notes.append(f"Few training polymers contain {', '.join(rare)}.")
    if past := known.past_series(row):
        half_width_K += past.doubt_K
        familiar &= past.added_mass_fraction <= FAR_PAST_SERIES
        if past.doubt_K >= WORTH_A_NOTE_K or past.added_mass_fraction > FAR_PAST_SERIES:
            notes.append(f"Lies past {past.last.label}, the longest known member of its series.")
    return Evidence(half_width_K, familiar, math.nan, notes)


def listed(polymers: Sequence[Polymer]) -> str:
    """The text of the column `nearest`."""
    return "; ".join(polymer.caption for polymer in polymers)
