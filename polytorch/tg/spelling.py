"""The repeat units behind a table's names, BigSMILES and monomers, for a user to check."""

from functools import cache

import pandas as pd

from polytorch.errors import InputError
from polytorch.tg.chemistry.notations import is_plain_smiles
from polytorch.tg.repeat_unit import parse


def spelled_out(table: pd.DataFrame) -> pd.DataFrame:
    """`repeat_unit`, or `repeat_unit_N`, for each column of structures that is not all SMILES."""

    @cache
    def spelled(text: str) -> str:
        try:
            return text if is_plain_smiles(text) else parse(text).smiles
        except InputError:
            return ""

    given = table.filter(regex=r"^smiles(_\d+)?$").astype("string").fillna("").astype(object)
    units = given.map(spelled)
    changed = ((units != given) & (units != "")).any()
    return units.loc[:, changed].rename(columns=lambda name: name.replace("smiles", "repeat_unit"))
