import re
from dataclasses import asdict
from pathlib import Path

import pytest
import torch

from polytorch.tasks import TASKS

DOCS = Path(__file__).parents[1] / "docs"


def test_the_building_blocks_examples_run_and_their_assertions_hold():
    page = (DOCS / "building-blocks.md").read_text(encoding="utf-8")
    torch.manual_seed(0)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names := {})
    assert names["result"].cost.min() < names["y"].var()


@pytest.mark.parametrize("task", TASKS)
def test_every_setting_is_in_the_manual(task):
    pages = (f"{task}.md", "regression.md", "training.md", "building-blocks.md")
    manual = "".join((DOCS / page).read_text(encoding="utf-8") for page in pages)
    sections = [part for part in asdict(TASKS[task].settings()).values() if isinstance(part, dict)]
    assert [
        key for part in sections for key in part if not re.search(rf"[.`]{key}\b", manual)
    ] == []
