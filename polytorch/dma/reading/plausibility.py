"""Checks that a DMA table agrees with itself, and with what a polymer can be.

Most faults that they find are a wrong unit, or two columns taken for each other.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from polytorch.dma.reading.columns import mode_of
from polytorch.errors import InputError
from polytorch.io.tables.columns import Columns, Values
from polytorch.io.tables.headings import CHOSEN, USUAL

STIFFEST_PA = 5e11  # a composite of the stiffest carbon fibres, along them
_VERY_STIFF_PA = 1e11
_LARGEST_LOSS_PA = 1.5e9  # of a material that flows: a glass has a storage modulus of 3 GPa
_SOFTEST_GLASS_PA = 5e4  # even as a light foam
_SOFTEST_SOLID_PA = 20  # that a clamp can hold; logarithms without a label are this small
_COLDEST_TRANSITION_K = 135  # silicone, the coldest, has its glass transition at 148 K
_LEAST_PEAK = 0.003  # of tan δ, across a fall in storage by a decade
_FEW = 0.1  # of the rows may be faults of their own, and more are a fault of the column

# How far a redundant column may lie from the moduli: in most rows, and in a single one. One
# significant digit is off by up to a factor of 2, and a tan δ of two decimals by 0.005.
_USUAL_FACTOR, _ROW_FACTOR, _ROUNDING = 1.25, 2.0, 0.005
_WITNESSES = ("tan_delta", "delta", "complex", "loss", "storage")


def contradicted(
    columns: Columns, group: Sequence[int], pair: Sequence[int], storage: Values, loss: Values
) -> np.ndarray:
    """The rows in which a third column contradicts the moduli. Most rows doing so is refused.

    Args:
        columns: The block's columns.
        group: Those of them that hold a modulus, tan δ or δ.
        pair: The two that gave `storage` and `loss`.
        storage: In Pa.
        loss: In Pa.
    """
    headings, none = columns.block.headings, np.zeros(len(storage), bool)
    names = [headings[index] for index in pair]
    if all(h.rank == CHOSEN and columns.vocabulary.role_of(h.label) == h.role for h in names):
        return none  # the user has said which two to believe
    modes = {"", *map(mode_of, names)}
    for role in (role for role in _WITNESSES if role not in {h.role for h in names}):
        factors = {
            index: _factors(role, values, storage, loss)
            for index in group
            if (h := headings[index]).role == role and h.rank <= USUAL and mode_of(h) in modes
            if not columns.is_spare(index) and (values := columns.glance(index)) is not None
        }
        usual = {i: np.nanmedian(f) for i, f in factors.items() if np.isfinite(f).any()}
        if not usual:
            continue
        witness = min(usual, key=usual.__getitem__)
        if usual[witness] > _USUAL_FACTOR:
            raise InputError(
                f"{columns.block.place}: column {headings[witness].label!r} contradicts "
                f"{names[0].label!r} and {names[1].label!r}, by a factor of about "
                f"{np.nanmedian(_factors(role, columns.glance(witness), storage, loss, 0)):,.1f}. "
                "Correct the unit or name that is wrong, or name the two columns to believe, as "
                "in --column storage=NAME --column tan_delta=NAME."
            )
        return factors[witness] > _ROW_FACTOR
    return none


def is_impossible(table: pd.DataFrame) -> pd.Series:
    """Whether a row is stiffer than any polymer, or as stiff as a glass while it flows."""
    return _is_too_stiff(table) | _is_too_lossy(table)


def check_moduli(table: pd.DataFrame, place: str, labels: Sequence[str]) -> None:
    """Refuses positive moduli, from the columns so labelled, that no polymer has."""
    storage, loss = table["storage_Pa"], table["loss_Pa"]
    is_stiff = np.maximum(storage, loss) > _VERY_STIFF_PA
    if _is_too_stiff(table).any() and is_stiff.mean() > _FEW:
        fault = f"reach {max(storage.max(), loss.max()) / 1e9:,.0f} GPa. No polymer is that stiff"
    elif _is_too_lossy(table).mean() > _FEW:
        fault = (
            f"give a loss modulus of up to {loss.max() / 1e9:,.3g} GPa, far above the storage "
            "modulus. No polymer that stiff flows"
        )
    elif _softens(table[table["temperature_K"] < _COLDEST_TRANSITION_K]):
        raise InputError(
            f"{place}: the storage modulus falls tenfold below {_COLDEST_TRANSITION_K} K, where "
            "every polymer is a glass. Is the temperature in °C, not K? Correct its unit."
        )
    elif set(table["mode"]) == {"E"} and (
        (storage.max() < _SOFTEST_GLASS_PA and _softens(table))
        or (storage.max() < _SOFTEST_SOLID_PA and _softens(table, factor=1.1))
    ):
        fault = (
            f"fall with temperature from a tensile modulus of only {storage.max():,.0f} Pa. "
            "No solid is that soft"
        )
    elif (loss / storage).max() < _LEAST_PEAK and _softens(table):
        fault = (
            f"show a transition, but a tan δ of at most {(loss / storage).max():.1g}. "
            "No polymer softens without loss"
        )
    else:
        return
    listed = " and ".join(map(repr, labels[:2]))
    raise InputError(f"{place}: the columns {listed} {fault}. Check their names and units.")


def _factors(
    role: str, values: Values | None, storage: Values, loss: Values, rounding: float = _ROUNDING
) -> Values:
    """By what factor each value misses the moduli. NaN where there is nothing to compare."""
    with np.errstate(all="ignore"):
        expected = {
            "tan_delta": loss / storage,
            "delta": np.arctan2(loss, storage),
            "complex": np.hypot(storage, loss),
            "loss": loss,
            "storage": storage,
        }[role]
        low, high = np.sort(np.array([values, expected], np.float64), axis=0)
        factors = np.maximum(high / (low + rounding * (role in ("tan_delta", "delta"))), 1)
    return np.where((low > 0) & (storage > 0) & (loss > 0) & (high < 1e15), factors, np.nan)


def _is_too_stiff(table: pd.DataFrame) -> pd.Series:
    return (table[["storage_Pa", "loss_Pa"]] > STIFFEST_PA).any(axis="columns")


def _is_too_lossy(table: pd.DataFrame) -> pd.Series:
    return (table["loss_Pa"] > _LARGEST_LOSS_PA) & (table["loss_Pa"] > 2 * table["storage_Pa"])


def _softens(table: pd.DataFrame, factor: float = 10) -> bool:
    """Whether the storage modulus falls steadily with temperature, by more than this factor."""
    storage = table["storage_Pa"].groupby(table["temperature_K"].round().to_numpy()).median()
    if len(storage) < 5 or storage.max() < factor * storage.min():
        return False
    return bool(np.corrcoef(storage.rank(), np.arange(len(storage)))[0, 1] < -0.85)
