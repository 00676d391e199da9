"""Compute the descriptors of repeat units."""

import argparse

from polytorch.cli.table_options import add_table_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="a table or list of SMILES")
    parser.add_argument("--smiles", nargs="+", action="extend", metavar="S", help="repeat units")
    parser.add_argument(
        "--recipe",
        choices=["paper", "default", "default-1"],
        default="paper",
        help="the paper's 21 (as without this option), the default recipe's, or those that "
        "default models in format 1 files read",
    )
    add_table_options(parser)


def run(args: argparse.Namespace) -> None:
    from polytorch.cli.output import show
    from polytorch.cli.questions import listed_polymers
    from polytorch.io.arrays import require_columns
    from polytorch.io.results import beside
    from polytorch.tg.descriptors.sets import describe

    table = listed_polymers(args)
    require_columns(table, ["smiles"])
    show(beside(table, describe(table["smiles"], args.recipe)))
