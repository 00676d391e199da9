"""The table of measurements that ships with the package, and that its Tg model learned from."""

from pathlib import Path

import pandas as pd

MEASURED = Path(__file__).with_name("measured.csv")


def measured_table() -> pd.DataFrame:
    """Read the shipped measurements. `measured-credits.txt`, beside this file, credits them.

    Returns:
        A row for each published value: the polymer's `name` and `smiles`, `tg_K`, `meso_fraction`
        where stated, the `weight` that the value has in training, its `source` table, the paper
        that the source cites as `reference`, and in `curated` what a language model mended.
    """
    texts = dict.fromkeys(["name", "reference", "curated"], "")
    table = pd.read_csv(MEASURED, encoding="utf-8").fillna(texts)
    table.attrs["sources"] = ["the measurements that ship with polytorch"]
    return table
