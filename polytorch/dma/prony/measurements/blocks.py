"""One block of a file to tidy rows of relaxation or creep."""

import numpy as np
import pandas as pd

from polytorch.dma.prony.measurements.columns import RESPONSES, mode_of
from polytorch.dma.prony.measurements.loading import is_held, screen, separate_tests
from polytorch.dma.prony.measurements.observations import Floats, Quantity
from polytorch.dma.reading.columns import MODES
from polytorch.dma.reading.plausibility import STIFFEST_PA
from polytorch.errors import InputError
from polytorch.io.tables.columns import Columns
from polytorch.io.tables.conditions import constant, read_condition
from polytorch.io.tables.headings import CHOSEN
from polytorch.io.tables.options import column_option
from polytorch.io.tables.sheet import Unclear
from polytorch.io.tables.units import split_quantity

MISSING = "with a missing value"
_HELD = {Quantity.RELAXATION: "strain", Quantity.CREEP: "stress"}


def read_tests(columns: Columns) -> pd.DataFrame:
    """The usable rows, indexed by line. A wide table has a test for each temperature."""
    headings = columns.block.headings
    responses = [each for each in headings if each.role in (*RESPONSES, "stress", "strain")]
    conditions = list(dict.fromkeys(each.condition for each in responses if each.condition)) or [""]
    groups = [_read_group(columns, conditions, condition) for condition in conditions]
    table = pd.concat([table for table, _ in groups])
    reasons = np.concatenate([reasons for _, reasons in groups])
    lines = np.array(columns.block.lines)[table.index]
    for reason in dict.fromkeys(reasons):
        if reason and (reason != MISSING or len(groups) == 1):
            columns.account.leave_out(
                columns.block.place, reason, lines[reasons == reason].tolist()
            )
    table = table[reasons == ""]
    stiffest = table["relaxation_Pa"].fillna(1 / table["compliance_per_Pa"]).quantile(0.95)
    if stiffest > STIFFEST_PA:
        raise InputError(
            f"{columns.block.place}: the modulus reaches {stiffest / 1e9:,.0f} GPa. No polymer is "
            "that stiff. Check the columns' units."
        )
    return columns.usable(table, {})


def _read_group(
    columns: Columns, conditions: list[str], condition: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """Every row of the block for one group of columns, and why any is left out."""
    chosen = _choose_columns(columns, conditions, condition)
    values = pd.DataFrame({role: columns.quantity(index) for role, index in chosen.items()})
    if split_quantity(condition, "temperature") and not columns.options.temperature:
        kelvin = constant(columns, "temperature", condition, "from the column names")
    else:
        kelvin = read_condition(columns, "temperature", columns.find("temperature"), required=False)
    is_whole = np.isfinite(values.to_numpy()).all(axis=1) & (np.isnan(kelvin).all() | (kelvin > 0))
    reasons, whole = np.where(is_whole, "", MISSING).astype(object), np.flatnonzero(is_whole)
    time = values["time"].to_numpy(copy=True)
    responses = {quantity: np.full(len(time), np.nan) for quantity in _HELD}
    for test in separate_tests(time[whole], kelvin[whole]) if whole.size else ():
        rows = whole[test]
        quantity, response, load = _interpret(values.iloc[rows], columns.block.place)
        time[rows], reasons[rows] = screen(time[rows], response, quantity, load)
        responses[quantity][rows] = response
    measured = {quantity.column: response for quantity, response in responses.items()}
    table = pd.DataFrame({"temperature_K": kelvin, "time_s": time, **measured})
    return table.assign(mode=_modes(columns, list(chosen.values()))), reasons


def _choose_columns(columns: Columns, conditions: list[str], condition: str) -> dict[str, int]:
    """The column for each role that is used: time, and a named response or stress and strain."""
    headings, found = columns.block.headings, {}
    for role in ("time", *RESPONSES, "stress", "strain"):
        own = [i for i in columns.find(role) if headings[i].condition in ("", condition)]
        if len(own) == len(conditions):  # as where each group has a time column of its own
            own = [own[conditions.index(condition)]]
        if own := [index for index in own if not columns.is_spare(index)]:
            found[role] = own
    if "time" not in found:
        raise columns.no_column("time")
    ranks = {r: min(headings[i].rank for i in found[r]) for r in RESPONSES if r in found}
    named = [role for role, rank in ranks.items() if rank == CHOSEN] or list(ranks)
    loads = [role for role in ("stress", "strain") if role in found]
    if len(loads) == 2 and CHOSEN not in ranks.values():
        named = []  # these show which test it is, whatever the instrument has derived from them
    elif "relaxation" in named and len(named) > 1:
        example = {"columns": {"relaxation": columns.block.typed_name(found["relaxation"][0])}}
        raise Unclear(
            f"{columns.block.place} has both a modulus and a compliance, and only one can have "
            f"been measured. Name that of a relaxation test with {column_option('relaxation')}, "
            "or that of a creep test with --column compliance=NAME.",
            example,
        )
    elif not named:
        raise columns.no_column("relaxation")
    else:
        loads = [
            role for role in loads if role == ("strain" if "relaxation" in named else "stress")
        ]
    return {role: columns.choose(found[role]) for role in ("time", *named[:1], *loads)}


def _interpret(test: pd.DataFrame, place: str) -> tuple[Quantity, Floats, Floats | None]:
    """Which test it is, its modulus or compliance, and the strain or stress that was held."""
    loads = {each: test[role].to_numpy() for each, role in _HELD.items() if role in test}
    if "relaxation" in test:
        quantity, response = Quantity.RELAXATION, test["relaxation"]
    elif "compliance" in test:
        quantity, response = Quantity.CREEP, test["compliance"]
    elif "creep_modulus" in test:
        quantity, response = Quantity.CREEP, 1 / test["creep_modulus"]
    else:
        quantity = max(loads, key=lambda each: is_held(loads[each]).sum())
        response = (test["stress"] / test["strain"]) ** quantity.exponent
    if (load := loads.get(quantity)) is not None:
        held = test["time"][is_held(load)] - test["time"].iloc[0]
        if not held.max() > 2 * held.min():
            raise InputError(
                f"{place}: neither the stress nor the strain is held constant, so this is no "
                "relaxation or creep test."
            )
    return quantity, response.to_numpy(), loads.get(quantity)


def _modes(columns: Columns, used: list[int]) -> str | list[str]:
    """From the names of the columns, or else from a column `mode`."""
    headings = [columns.block.headings[index] for index in used[1:]]
    named = mode_of(headings)
    if columns.options.mode and headings[0].role == "compliance":
        named = ""  # J and D are used too loosely to overrule the user
    for index in columns.find("mode"):
        cells = columns.block.cells[index]
        if all(cell.lower() in MODES for cell in set(cells)):
            columns.used.add(index)
            return [MODES[cell.lower()] or named for cell in cells]
    return named
