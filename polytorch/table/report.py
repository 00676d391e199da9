"""What a table run's report says."""

from dataclasses import replace

import pandas as pd

from polytorch.regression.report import sections
from polytorch.report.page import Report, Section
from polytorch.table.fit import TableFit
from polytorch.table.settings import TableSettings


def report(fit: TableFit, settings: TableSettings) -> Report:
    names = fit.model.info["targets"]
    summaries, notices, parts = [], list(fit.notices), []
    for name, evaluation, positions in zip(names, fit.evaluations, fit.positions, strict=True):
        prefix, own = f"{name}: " * (len(names) > 1), sections.accuracy(evaluation)
        if len(worst := sections.worst_rows(evaluation)):
            worst.insert(0, "row", positions[worst.index] + 1)
            text = f"The largest {sections.origin(evaluation)} errors, by row of predictions.csv."
            own.append(Section("Worst predictions", [text], worst))
        own += sections.method(evaluation, settings)
        parts += [replace(section, title=prefix + section.title) for section in own]
        notices += [prefix + notice for notice in sections.notices(evaluation, settings)]
        if evaluation.target.transform == "log":
            notices.append(f"{name} is learned by its logarithm, which keeps relative errors even.")
        summaries.append(sections.summary(evaluation))
    summary = pd.concat(summaries, keys=names, names=["target"]).reset_index(0, drop=not names[1:])
    title = f"Model of {', '.join(names)}, {settings.recipe} recipe"
    return Report(title, summary.reset_index(drop=True), notices, parts)
