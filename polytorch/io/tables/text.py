"""A text file to rows of cells: its encoding, and the separator that suits it best."""

import codecs
import re
from collections.abc import Callable, Sequence
from itertools import islice

import charset_normalizer

from polytorch.errors import InputError
from polytorch.io.tables import limits
from polytorch.io.tables.options import option
from polytorch.io.tables.sheet import NoTableError, Sheet
from polytorch.io.tables.splitting import (
    SAMPLE_ROWS,
    has_number_at_an_end,
    likely_separators,
    sample_of,
    split,
    split_plainly,
)

_HEADER_ROWS = 3  # names, units and conditions

_DECORATION = re.compile(r"^(?:```.*|[ |+:]*+(?:---|===)[-=+|: ]*+)$", re.M)


def read_text(
    place: str, content: bytes, encoding: str | None, rate: Callable[[Sheet], tuple[int, ...]]
) -> Sheet:
    """Splits the text at the first separator under which `rate` thinks best of a sample of it.

    A rating starts with the number of known columns that hold values.
    """
    lines = _lines(place, _decode(place, content, encoding))

    def ratings(sample: list[str]) -> dict[str, tuple[int, ...]]:
        def rating(separator: str) -> tuple[int, ...]:
            try:
                return rate(split(place, sample, separator))
            except InputError:  # if it is still the best separator, the fault is reported below
                return rate(Sheet.collect(place, split_plainly(sample, separator)))

        return {separator: rating(separator) for separator in likely_separators(sample)}

    rated = ratings(sample_of(lines))
    if max(rated.values())[0] < 2 and (late := _late_sample(lines)):
        rated = max(rated, ratings(late), key=lambda rated: max(rated.values())[0])
    return split(place, lines, max(rated, key=rated.__getitem__))


def late_headers(has_number: Sequence[bool]) -> list[int]:
    """The rows past the sample that could be a header: text with numbers just below it."""
    text = (index for index in range(SAMPLE_ROWS, len(has_number)) if not has_number[index])
    found = (index for index in text if any(has_number[index + 1 : index + 1 + _HEADER_ROWS]))
    return list(islice(found, SAMPLE_ROWS))


def _late_sample(lines: list[str]) -> list[str]:
    """The lines around each place where a table could start, after the first rows."""
    lines = list(filter(str.strip, lines))
    starts = late_headers([bool(has_number_at_an_end(line)) for line in lines])
    near = sorted({start + offset for start in starts for offset in range(2 * _HEADER_ROWS)})
    return sample_of([lines[index] for index in near if index < len(lines)], len(near))


def _decode(place: str, content: bytes, encoding: str | None) -> str:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content[: len(content) // 2 * 2]  # some programs append a one-byte line end
    if encoding:
        try:
            return content.decode(encoding)
        except LookupError:
            raise InputError(f"{encoding!r} is no text encoding. Try cp932 or gbk.") from None
        except ValueError:
            raise NoTableError(f"{place} is not text in {encoding}. Check --encoding.") from None
    # The library's ranking expects prose, and takes SMILES and numbers for noise. So it only lists
    # the encodings that fit, and of those UTF-8 is the one that does not fit by accident.
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10
    )
    decoded = max(fitting, key=lambda match: "utf_8" in match.could_be_from_charset, default=None)
    if decoded is None:
        raise NoTableError(
            f"{place} is neither a workbook nor text in UTF-8, UTF-16 or Windows-1252. "
            f"For other text, give its code page, as in {option('encoding', 'cp932')} for "
            "Japanese, gbk for Chinese or cp1251 for Russian. Or export it as xlsx."
        )
    return str(decoded)


def _lines(place: str, text: str) -> list[str]:
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    limits.check(place, text.count("\n"), limits.ROWS, "rows")
    lines = _DECORATION.sub("", text.replace("\0", "").replace("\ufeff", "")).split("\n")
    limits.check(place, max(map(len, lines)), limits.LINE_CHARACTERS, "characters in a line")
    return lines
