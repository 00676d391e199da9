"""Tg predictions in the unit that their reader wants."""

import re

import pandas as pd

from polytorch.report.units import Axis

# In a sentence, a difference of temperatures follows "by", and it stays in kelvin.
_TEMPERATURE = re.compile(r"(?<!by )(?<![\d.+-])(\d+) K\b")


def in_unit(results: pd.DataFrame, axis: Axis) -> pd.DataFrame:
    """Convert the columns such as `tg_K`, which become `tg_C`, and temperatures in the texts."""
    if axis.unit == "K":
        return results
    converted = results.copy()
    for name in ("note", "nearest"):
        converted[name] = results[name].str.replace(
            _TEMPERATURE, lambda found: axis.text(float(found[1]), "z.0f"), regex=True
        )
    kelvin = [name for name in results.columns if name.endswith("_K")]
    converted[kelvin] = axis(results[kelvin])
    return converted.rename(columns={name: name[:-1] + axis.unit[-1] for name in kelvin})
