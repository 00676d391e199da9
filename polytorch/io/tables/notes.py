"""Rows of a table that are no measurements: remarks, trailers, averages and totals."""

import re
from collections.abc import Sequence
from itertools import accumulate

from polytorch.io.tables.account import Account
from polytorch.io.tables.blocks import Block
from polytorch.io.tables.numbers import is_missing, is_number, starts_as_number
from polytorch.io.tables.sheet import Row

SUMMARY = "with an average, a total or another statistic"

_MEAN = "average|avg|ave|mean|mittel(?:wert)?|moyenne|promedio|m[eé]dia|平均[値值]?"
_SPREAD = (
    r"(?:sub|grand ?)?total|summ?e?|somme|suma|gesamt|合計|合计|总计|median|variance|count"
    r"|std?\.? ?(?:dev|err)?|s\.?d|sem|rsd|cv|standard (?:deviation|error)|standardabweichung"
    r"|[eé]cart[- ]type|desviaci[oó]n(?: \w+)?|標準偏差|标准差"
)
_EXTREME = "min(?:imum)?|max(?:imum)?|range"
_statistic = re.compile(
    rf"(?:(?:overall|column|all) )?(?:(?P<mean>{_MEAN})|{_SPREAD}|(?P<extreme>{_EXTREME}))"
    r"(?: values?| of .*| ?\(.*\))?[ .:=]*"
    rf"|.+ (?P<group_mean>{_MEAN})|.+ total",  # a spreadsheet's subtotals: `25 Average`
    re.I,
).fullmatch
_could_name_a_sample = re.compile("sd|sem|rsd|cv|std", re.I).fullmatch


def without_notes(block: Block, account: Account, only_trailing: bool = False) -> Block:
    """The block without the remarks and trailer lines that stand among its rows."""
    numeric = [i for i, heading in enumerate(block.headings) if heading.is_numeric]
    if not numeric:
        return block
    first, last = numeric[0], numeric[-1]

    def is_data(row: Row) -> bool:
        if last < len(row) and row[last] and starts_as_number(row[first]):
            return True
        filled = [cell for cell in row if cell]
        if is_missing(filled[0]):
            return True
        numbers = sum(bool(starts_as_number(row[i])) for i in numeric if i < len(row))
        is_sparse = 2 * len(filled) <= len(block.headings) or len(numeric) > 2
        is_labelled = is_sparse and not is_number(filled[0]) and numbers < min(2, len(numeric))
        is_setting = filled[0].endswith(":") and numbers < len(numeric)
        is_remark = filled[0][0] == "#" or is_labelled or is_setting
        return not (is_remark or (numbers == 0 and len(numeric) > 2))

    data = list(map(is_data, block.rows))
    if only_trailing:
        data = list(accumulate(reversed(data), max))[::-1]
    block = _keeping(block, data, account, "of text", "line")
    return block if only_trailing else without_summaries(block, account)


def without_summaries(block: Block, account: Account) -> Block:
    """The block without the rows that a word such as `Average` or `Total` marks as statistics.

    Where every row is so marked, as in a table of means and deviations, the means are kept.
    """
    words = {cell for row in block.rows for cell in row if cell and not cell[-1].isdigit()}
    marks = {word: match for word in words if len(word) < 40 and (match := _statistic(word))}
    if not any(mark["mean"] or mark["group_mean"] for mark in marks.values()):
        marks = {word: mark for word, mark in marks.items() if not _could_name_a_sample(word)}
    if not marks:
        return block

    def mark_of(row: Row) -> re.Match[str] | None:
        label = next(filter(None, row))  # further right, `max` is a remark on a measurement
        found = (marks[cell] for cell in row if cell in marks)
        return next((mark for mark in found if not mark["extreme"] or mark[0] == label), None)

    marked = list(map(mark_of, block.rows))
    keep = [mark is None for mark in marked]
    if not any(keep):
        keep = [bool(mark and (mark["mean"] or mark["group_mean"])) for mark in marked]
    return _keeping(block, keep, account, SUMMARY, "row") if any(keep) else block


def _keeping(block: Block, keep: Sequence[bool], account: Account, why: str, noun: str) -> Block:
    lines = (line for line, is_kept in zip(block.lines, keep, strict=True) if not is_kept)
    account.leave_out(block.place, why, lines, noun)
    return block.keeping(keep)
