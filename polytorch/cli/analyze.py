"""Read Tg and the plateau moduli off DMA files, a row for each sample."""

import argparse
import sys
from pathlib import Path

from polytorch.cli.table_options import add_constant_options, add_table_options, table_options
from polytorch.errors import InputError
from polytorch.io.folders import is_empty, output_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="one, several or a folder")
    parser.add_argument("--between", nargs=2, metavar="T", help="use only these temperatures")
    parser.add_argument("--at-frequency", metavar="F", help="of several (default: nearest 1Hz)")
    for plateau in ("glassy", "rubbery"):
        text = f"read the {plateau} modulus here, such as 25C (default: on its plateau)"
        parser.add_argument(f"--{plateau}-at", metavar="T", help=text)
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new or empty folder")
    text = "write simulated files to try the command on, and stop"
    parser.add_argument("--examples", type=Path, metavar="DIR", help=text)
    groups = parser.add_argument_group("replicates")
    text = "group the samples whose names differ only in a trailing number"
    groups.add_argument("--replicates", action="store_true", help=text)
    text = 'group the samples whose names match, as in "aged=oven*"; may be repeated'
    groups.add_argument("--group", action="append", metavar="NAME=PATTERN", help=text)
    groups.add_argument("--control", metavar="NAME", help="the group or sample to compare with")
    add_table_options(parser)
    add_constant_options(parser)


def run(args: argparse.Namespace) -> None:
    if bool(args.files) == bool(args.examples):
        raise InputError("Give the files to analyze, or write some with --examples DIR alone.")
    if (out := args.examples or args.out) and (out.is_file() or not is_empty(out)):
        raise InputError(f"{out}: already holds other files. Choose another folder.")
    if args.examples:
        _write_examples(args.examples)
        return

    from polytorch.cli.output import notice, report_reading, show
    from polytorch.dma.analysis.analyze import analyze_fully
    from polytorch.dma.reading.files import read_samples
    from polytorch.dma.report.comparison import report
    from polytorch.dma.report.results import converted, converted_groups, readable, readable_groups
    from polytorch.io.csv_output import to_csv
    from polytorch.io.files import write_whole
    from polytorch.report.page import report_files

    groups = _patterns(args.group or []) or args.replicates
    table = read_samples(*args.files, **table_options(args))
    report_reading(table)
    at = args.at_frequency, args.glassy_at, args.rubbery_at
    analysis = analyze_fully(table, args.between or (), *at, groups, args.control)
    page, units = report(analysis), table.attrs["units"]
    if not any(sample.curves for sample in analysis.samples):
        raise InputError("\n".join(["No sample can be analyzed.", *page.notices]))

    tables = {
        "samples.csv": converted(analysis.results, units),
        "transitions.csv": converted(analysis.transitions, units),
    }
    if analysis.groups is not None:
        tables["groups.csv"] = converted_groups(analysis.groups, units)
    files = {name: to_csv(rows) for name, rows in tables.items()}
    files |= report_files(page, table, _settings(args))
    with output_folder(args.out, "analyze") as folder:
        for name, text in files.items():
            write_whole(folder / name, text)

    if sys.stdout.isatty():
        show(readable(analysis.results, units))
        if analysis.groups is not None and len(analysis.groups):
            print("\nGroups: mean ± spread; difference from the control ± its standard error")
            show(readable_groups(analysis.groups, units))
    else:
        show(tables["samples.csv"])
    for sentence in (*page.notices, f"Results are in {folder}; see report.html."):
        notice(sentence)


def _write_examples(folder: Path) -> None:
    from polytorch.cli.output import notice
    from polytorch.dma.analysis.examples import example_files
    from polytorch.io.files import write_whole

    for name, text in example_files().items():
        write_whole(folder / name, text)
    notice(f'Simulated files are in {folder}. Try: polytorch analyze "{folder / "ramps"}"')


def _patterns(groups: list[str]) -> dict[str, str]:
    for group in groups:
        if not all(group.partition("=")):
            raise InputError(f'--group takes NAME=PATTERN, such as "aged=oven*", not {group!r}.')
    patterns = dict(group.split("=", 1) for group in groups)
    if len(patterns) < len(groups):
        raise InputError("Each --group needs a name of its own.")
    return patterns


def _settings(args: argparse.Namespace) -> str:
    flags = {k: v for k, v in vars(args).items() if k not in ("files", "out")}
    return "\n".join(f"{k.removeprefix('table_')}: {v}" for k, v in flags.items() if v)
