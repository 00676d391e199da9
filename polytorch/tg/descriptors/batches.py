"""Describing many SMILES quickly, where one bad row spoils no other."""

import multiprocessing
import signal
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from polytorch.errors import InputError
from polytorch.tg.descriptors import sets
from polytorch.tg.descriptors.environments import Fingerprint, Series
from polytorch.tg.repeat_unit import RepeatUnit, parse
from polytorch.tg.stereo import Effect

BLOCK_ROWS = 64
ROWS_A_PROCESS = 1000  # fewer would not repay its start


class Row(NamedTuple):
    unit: RepeatUnit | None  # None for a bad SMILES, and for ready columns
    fingerprint: Fingerprint
    fault: str
    series: Series | None = None
    effect: Effect = Effect()  # of stereochemistry, which the descriptors do not see


Described = tuple[list[float] | None, Row]  # a row that has a fault has no values


def described(smiles: Sequence[Any], descriptor_set: str, processes: int) -> Iterator[Described]:
    """Each row in order, from at most so many processes."""
    blocks = (smiles[start : start + BLOCK_ROWS] for start in range(0, len(smiles), BLOCK_ROWS))
    describe = partial(_describe_block, descriptor_set)
    processes = min(processes, len(smiles) // ROWS_A_PROCESS)
    if processes < 2:
        yield from (row for block in map(describe, blocks) for row in block)
        return
    # A fork would copy torch's locks without its threads. Ctrl-C is left to this process.
    context = multiprocessing.get_context("spawn")
    with context.Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from (row for block in pool.imap(describe, blocks) for row in block)


def _describe_block(descriptor_set: str, smiles: Sequence[Any]) -> list[Described]:
    """A stage at a time, which keeps its code in the CPU's caches and saves a quarter."""
    units = _each(parse, smiles)
    chains = _each(RepeatUnit.chain, units)
    results = _each(partial(sets.features, descriptor_set=descriptor_set), chains)
    rows: list[Described] = []
    for unit, result in zip(units, results, strict=True):
        if isinstance(result, InputError):
            rows.append((None, Row(None if unit is result else unit, {}, str(result))))
        else:
            values, fingerprint, series = result
            rows.append((list(values.values()), Row(unit, fingerprint, "", series)))
    return rows


def _each(stage: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """An `InputError` takes its item's place, in this stage and all later ones."""
    results = []
    for item in items:
        try:
            results.append(item if isinstance(item, InputError) else stage(item))
        except InputError as error:
            results.append(error)
    return results
