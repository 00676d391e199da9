"""One message for everything that a file leaves unclear."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from polytorch.errors import InputError
from polytorch.io.tables.options import TableOptions
from polytorch.io.tables.sheet import Unclear

Result = TypeVar("Result")


def settled(read: Callable[[TableOptions], Result], options: TableOptions) -> Result:
    """The result of `read(options)`, or one error that lists every option that is missing.

    A reader stops at its first question. To find the next one, it is run again with the example
    answer. What it returns on such a guess is thrown away.
    """
    questions: list[Unclear] = []
    example: dict[str, Any] = {}
    while True:
        try:
            result = read(replace(options, **_merged({"columns": options.columns}, example)))
        except InputError as error:
            if isinstance(error, Unclear) and _merged(example, error.example) != example:
                questions.append(error)
                example = _merged(example, error.example)
                continue
            if not questions:
                raise
        else:
            if not questions:
                return result
        raise type(questions[0])("\n".join(map(str, questions)), example) from None


def _merged(options: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
    """The options, and those of `more` that they do not settle yet."""
    merged = dict(options)
    for name, value in more.items():
        is_nested = name == "columns" and name in options
        merged[name] = _merged(options[name], value) if is_nested else options.get(name, value)
    return merged
