"""Neural models of polymers: DMA surfaces and glass transition temperatures."""

import argparse
import os
import re
import sys
from collections.abc import Sequence

from polytorch import __version__
from polytorch.cli import analyze, describe, design, export, predict, prony, read, summary, train
from polytorch.cli.console import exit_statuses, expand_files

COMMANDS = {
    "train": train,
    "predict": predict,
    "read": read,
    "describe": describe,
    "export": export,
    "analyze": analyze,
    "design": design,
    "prony": prony,
    "summary": summary,
}


def main(argv: Sequence[str] | None = None) -> None:
    """Run one command."""
    # OpenMP's long busy wait makes training many times slower while another job shares the cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "5000")
    argv = sys.argv[1:] if argv is None else argv
    with exit_statuses(["polytorch", *argv]):
        args = _parse(argv)
        expand_files(args)
        COMMANDS[argv[0]].run(args)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="polytorch", description=__doc__)
    parser.add_argument("--version", action="version", version=f"polytorch {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, module in COMMANDS.items():
        summary = str(module.__doc__).splitlines()[0]
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command._negative_number_matcher = re.compile(r"-\.?\d")  # -40C is a value, not an option
        module.add_arguments(command)

    if not argv or argv[0] not in COMMANDS:
        parser.parse_args(argv or ["--help"])
    # Only a command's own parser can take files and overrides on either side of its options.
    return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
