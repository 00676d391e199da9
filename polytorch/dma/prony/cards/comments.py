"""Sentences as the comment lines of a card."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable


def commented(sentences: Iterable[str], mark: str, width: int = 250) -> list[str]:
    """Short ASCII lines, free of APDL's `$` (next command) and `%name%` (substitution)."""
    lines = []
    for sentence in sentences:
        text = unicodedata.normalize("NFKC", sentence).replace("°", "deg").replace("%", " percent")
        text = re.sub(r"[^\w .,:;'()/+-]", "_", text, flags=re.ASCII)
        lines += [
            f"{mark} {line}"
            for line in textwrap.wrap(text, width - len(mark) - 1, break_on_hyphens=False)
        ]
    return lines
