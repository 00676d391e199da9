"""The built-in table: well-known homopolymers, with temperatures that a language model compiled."""

from importlib.resources import files

import pandas as pd


def example_table() -> pd.DataFrame:
    """Read the built-in table, which is meant for trying the package and not as reference data.

    Returns:
        100 homopolymers, with `name`, `smiles` and `tg_K`.
    """
    with files("polytorch.tg").joinpath("example.csv").open(encoding="utf-8") as file:
        table = pd.read_csv(file, dtype={"tg_K": float})
    table.attrs["sources"] = ["built-in example (model-compiled)"]
    return table
