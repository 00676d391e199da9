"""Make a master curve, a Prony series and solver cards from DMA files."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from polytorch.cli.table_options import add_constant_options, add_table_options, table_options
from polytorch.errors import InputError
from polytorch.io.folders import is_empty, output_folder

if TYPE_CHECKING:
    import pandas as pd

_CARD_FLAGS = ("poisson", "units", "shift_law", "name", "number")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="one, several or a folder")
    parser.add_argument("--reference", metavar="T", help="such as 25C (default: at the tan δ peak)")
    parser.add_argument("--terms", type=int, metavar="N", help="the most terms to use")
    parser.add_argument("--between", nargs=2, metavar="T", help="use only these temperatures")
    parser.add_argument("--passes", choices=["heating", "cooling", "both"], help="if they disagree")
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new or empty folder")
    cards = parser.add_argument_group("cards for Abaqus and ANSYS")
    cards.add_argument("--poisson", type=float, metavar="NU", help="Poisson's ratio; cards need it")
    cards.add_argument("--units", help="the model's, such as MPa,C,s (default: the file's, and s)")
    cards.add_argument("--shift-law", type=str.lower, choices=["best", "wlf", "arrhenius", "none"])
    cards.add_argument("--name", help="of the material in Abaqus (default: POLYMER)")
    cards.add_argument("--number", type=int, help="of the material in ANSYS (default: 1)")
    add_table_options(parser)
    add_constant_options(parser)


def run(args: argparse.Namespace) -> None:
    given = {flag: value for flag in _CARD_FLAGS if (value := getattr(args, flag)) is not None}
    if given and args.poisson is None:
        raise InputError("The cards need Poisson's ratio. Give it as in --poisson 0.45.")
    if args.out and (args.out.is_file() or not is_empty(args.out)):
        raise InputError(f"{args.out}: already holds other files. Choose another --out.")

    from polytorch.cli.output import notice, show
    from polytorch.dma.prony.fit import fit_prony
    from polytorch.dma.prony.report import laws, report
    from polytorch.dma.prony.results import result_files
    from polytorch.io.files import write_whole
    from polytorch.io.tables.units import parse_quantity
    from polytorch.report.page import render

    reference = parse_quantity(args.reference, "temperature") if args.reference else None
    table = _read(args)
    series = fit_prony(table, reference, args.terms, args.passes)
    cards = series.cards(**given) if given else None
    notes = cards.notes if cards else [_how_to_get_cards(series.info["mode"])]
    page = report(series, cards, notes)
    files = result_files(series, cards) | {"report.html": render(page, table, _settings(args))}
    with output_folder(args.out, "prony") as folder:
        for name, text in files.items():
            write_whole(folder / name, text)

    show(page.summary)
    results = [
        f"The {law} fit: {result}." for law, result in laws(series)[["law", "result"]].to_numpy()
    ]
    for sentence in (*page.notices, *results, *notes, f"Results are in {folder}; see report.html."):
        notice(sentence)


def _read(args: argparse.Namespace) -> "pd.DataFrame":
    from polytorch.cli.output import report_reading
    from polytorch.dma.reading.files import read_dma
    from polytorch.dma.set_points import SAME_TEMPERATURE
    from polytorch.io.tables.units import parse_quantity

    table = read_dma(*args.files, **table_options(args))
    report_reading(table)
    if not args.between:
        return table
    low, high = sorted(parse_quantity(text, "temperature") for text in args.between)
    kept = table[table["temperature_K"].between(low - SAME_TEMPERATURE, high + SAME_TEMPERATURE)]
    if kept.empty:
        raise InputError(f"No row lies between {' and '.join(args.between)}. Widen --between.")
    return kept


def _how_to_get_cards(mode: str) -> str:
    also = "" if mode else ", and --mode E or --mode G for tensile or shear moduli"
    return f"For Abaqus and ANSYS cards, give Poisson's ratio as in --poisson 0.45{also}."


def _settings(args: argparse.Namespace) -> str:
    flags = {k: v for k, v in vars(args).items() if k not in ("files", "out")}
    return "\n".join(f"{k.removeprefix('table_')}: {v}" for k, v in flags.items() if v)
