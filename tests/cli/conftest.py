from dataclasses import replace

import pandas as pd
import pytest


@pytest.fixture
def blank_reports(monkeypatch):
    """Runs get a report without figures, since drawing is most of a quick run."""
    from polytorch.report.page import Report
    from polytorch.tasks import TASKS

    blank = Report(title="", summary=pd.DataFrame({"set": []}), sections=[], notices=[])
    for name, task in TASKS.items():
        monkeypatch.setitem(TASKS, name, replace(task, report=lambda *_: blank))
