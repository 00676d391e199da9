"""Print one network of a Tg model as a stand-alone Python function."""

import argparse

from polytorch.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a Tg model file, a run folder, or tg")
    parser.add_argument("--network", type=int, default=0, metavar="N", help="0 is the fittest")


def run(args: argparse.Namespace) -> None:
    from polytorch.cli.output import notice
    from polytorch.cli.questions import named_model
    from polytorch.tg.model import TgModel

    model = named_model(args.model)
    if not isinstance(model, TgModel):
        raise InputError(f"{args.model} is a DMA model. Only a Tg model has networks to export.")
    print(model.to_python(args.network), end="")
    if len(model.regressor.member_shares) > 1 or model.regressor.radial:
        notice("This is one network of several that the model averages, and is less accurate.")
