"""Follow a page of the manual as its reader would, in the current folder.

    python scripts/follow_page.py docs/tutorials/lightning.md

The tests and scripts/draw_pictures.py use this, so a page's commands and code run as written.
"""

import re
import shlex
import sys
from pathlib import Path
from typing import Any

from polytorch.cli import main as command_line

FENCED_BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def follow(page: Path) -> dict[str, Any]:
    """Go through the page's fenced blocks in order.

    A block with a title is saved as a file of that name. `python` blocks share their variables.
    Of an `sh` block, the `polytorch` commands run, except those that need a Slurm cluster. Other
    programs, such as pip and TensorBoard, are not started.

    Returns:
        The variables that the page's Python leaves.
    """
    variables: dict[str, Any] = {}
    for language, title, text in FENCED_BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, f"<{page.name}>", "exec"), variables)
        elif language == "sh":
            for arguments in commands(text):
                if not any(argument.startswith("cluster=") for argument in arguments):
                    command_line.main(arguments)
    return variables


def commands(block: str) -> list[list[str]]:
    """The arguments of each command in a shell block that starts with `polytorch`."""
    lines = (shlex.split(line, comments=True) for line in re.split(r"\n|&&", block))
    return [words[1:] for words in lines if words[:1] == ["polytorch"]]


if __name__ == "__main__":
    follow(Path(sys.argv[1]))
