"""Put finished runs into one table."""

import argparse
from pathlib import Path

from polytorch.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", nargs="+", type=Path, metavar="DIR", help="run folders, or folders above them"
    )
    parser.add_argument(
        "--table1",
        action="store_true",
        help="pool the mBFO runs of all jobs into the Tg paper's Table 1: best, worst and average",
    )


def run(args: argparse.Namespace) -> None:
    from polytorch.cli.output import notice, show
    from polytorch.training.runs import summary

    runs, unfinished = summary.find_runs(args.folders)
    for folder in unfinished:
        notice(f"Left out {folder}, which is not finished.")
    if not runs:
        names = ", ".join(map(str, args.folders))
        raise InputError(f"No finished run is in {names}. `polytorch train` makes one.")
    show(summary.table_1(runs) if args.table1 else summary.score_table(runs))
