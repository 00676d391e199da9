"""The published copolymers and molar-mass series from which the shipped model learned."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from polytorch.tg.copolymers import compositions
from polytorch.tg.copolymers.compositions import Polymer

PATH = Path(__file__).with_name("published.csv")  # scripts/merge_copolymers.py writes it


def table(without: Iterable[Polymer] = ()) -> pd.DataFrame:
    """The rows, with their `collection` and `source`, but for the systems of these polymers."""
    rows = pd.read_csv(PATH)
    if systems := {polymer.system for polymer in without}:
        rows = rows[[polymer.system not in systems for polymer in compositions.polymers(rows)]]
    return rows
