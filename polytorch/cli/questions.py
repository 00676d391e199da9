"""What a command is asked about: a model, and rows from its file or from typed values."""

import argparse
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from polytorch.cli.output import notice, report_reading
from polytorch.cli.table_options import table_options
from polytorch.dma.reading.files import read_conditions
from polytorch.errors import InputError
from polytorch.io.tables.units import parse_quantity
from polytorch.tg.reading import read_polymers

if TYPE_CHECKING:
    from polytorch.dma.model import DmaModel
    from polytorch.tg.model import TgModel


def named_model(name: str) -> "DmaModel | TgModel":
    from polytorch.api import load, pretrained_tg

    if name != "tg":
        return load(name)
    if Path(name).exists():
        notice("Using the shipped model. For the one in this folder, write ./tg.")
    return pretrained_tg()


def polymers(args: argparse.Namespace) -> pd.DataFrame:
    if bool(args.file) == bool(args.smiles):
        raise InputError("Give either a FILE or --smiles, as in --smiles '*CC(*)c1ccccc1'.")
    if args.smiles:
        return pd.DataFrame({"smiles": args.smiles})
    table = read_polymers(args.file, **table_options(args))
    report_reading(table)
    return table


def conditions(args: argparse.Namespace) -> pd.DataFrame:
    """A file's rows, or every typed temperature at every typed frequency."""
    typed = {kind: getattr(args, kind) for kind in ("temperature", "frequency")}
    if args.file:
        constants = {kind: values for kind, values in typed.items() if values}
        table = read_conditions(args.file, **table_options(args), **constants)
        report_reading(table)
        return table
    if not all(typed.values()):
        raise InputError(
            "Give a FILE, or both conditions, as in --temperature 25C --frequency 1Hz."
        )
    values = ([parse_quantity(text, kind) for text in texts] for kind, texts in typed.items())
    return pd.DataFrame(list(product(*values)), columns=["temperature_K", "frequency_Hz"])
