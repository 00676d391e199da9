"""Train a model and write a run folder."""

import argparse
import json
import os
import re
from pathlib import Path

from polytorch.cli.table_options import add_constant_options, add_table_options, table_options
from polytorch.errors import InputError

_OVERRIDE = re.compile(r"[+~]*[\w.]+(/\w+)*(@[\w.]+)?=|~[\w.]+(/\w+)*$")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", choices=["dma", "tg", "table"])
    parser.add_argument(
        "words",
        nargs="*",
        default=[],
        metavar="FILE|OVERRIDE",
        help="data files (none: the built-in example) and Hydra overrides, such as recipe=paper",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: a new folder in runs/")
    parser.add_argument(
        "--between", nargs=2, metavar="T", help="DMA: fit only this range, such as -50C 120C"
    )
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep, as in seed=0,1,2")
    parser.add_argument("--settings", action="store_true", help="print the settings and stop")
    parser.add_argument(
        "-c", "--cfg", choices=["job", "hydra", "all"], help="print Hydra's config and stop"
    )
    parser.add_argument("--resolve", action="store_true", help="with --cfg: fill in every ${...}")
    parser.add_argument("-p", "--package", metavar="KEY", help="with --cfg: print only this part")
    parser.add_argument(
        "--config-dir", type=Path, metavar="DIR", help="a folder of Hydra configs of your own"
    )
    parser.add_argument(
        "--config-name", default="train", metavar="NAME", help="a primary config in that folder"
    )
    add_table_options(parser)
    add_constant_options(parser)


def run(args: argparse.Namespace) -> None:
    from polytorch import config, tasks
    from polytorch.cli import jobs, output, sweep

    overrides = [word for word in args.words if _OVERRIDE.match(word) and not os.path.exists(word)]  # noqa: PTH110
    files = [word for word in args.words if word not in overrides]
    if args.between:
        if args.task != "dma":
            raise InputError("--between crops the temperatures of DMA measurements only.")
        overrides.append(f"data.between={json.dumps(args.between, ensure_ascii=False)}")
    configs = config.Configs(args.config_name, args.config_dir)
    data = jobs.Data(files, table_options(args))
    if (args.resolve or args.package) and not args.cfg:
        raise InputError("--resolve and --package say what --cfg prints. Add --cfg job.")
    if args.cfg:
        config.show(args.task, overrides, configs, args.cfg, args.package, args.resolve)
    elif args.settings:
        output.write(tasks.as_yaml(config.compose_job(args.task, overrides, configs)[0]))
    elif args.multirun:
        sweep.run(args.task, overrides, configs, data, args.out)
    else:
        jobs.run_alone(config.compose(args.task, overrides, configs), data, args.out)
